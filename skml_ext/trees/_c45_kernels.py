"""Growing, pruning and reading a C4.5 tree.

The rows of the nodes in hand lie in one array, and their sorted non-zeros in another. A row whose
tested value is missing goes to every branch, so the room that these need is not known beforehand.
`grow` and `prune` therefore keep their place in arrays, and return when they need more room or have
run for a while. Called again, they go on.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from skml_ext._compute.jit import kernel, subroutine
from skml_ext._compute.rows import SparseRows
from skml_ext._compute.simd import element
from skml_ext._core.types import Array
from skml_ext.trees._columns import SortedColumns

EQUAL = 1e-6
_LEAST_GAP = 1e-5
_STEPS_PER_CALL = 2**24
# A plain False would get a compiled subroutine of its own.
_AFRESH: Any = np.False_

DONE, PAUSED, NEEDS_NODES, NEEDS_ROWS, NEEDS_ENTRIES = range(5)

# A node while the tree is made. Its rows and its entries are ranges of the two arrays.
NODE = np.dtype(
    [(name, np.int64) for name in ("feature", "first_child", "n_children", "start", "end")]
    + [(name, np.int64) for name in ("free", "first_entry", "end_entry", "free_entry", "is_open")]
    + [(name, np.float64) for name in ("threshold", "weight", "share", "errors")]
)
MEMBER = np.dtype([("row", np.int64), ("weight", np.float64)])
# `place` is the entry's position in the sorted columns.
ENTRY = np.dtype([("row", np.uint32), ("place", np.uint32)])
# A training row. The last three fields hold for the node in hand.
ROW = np.dtype(
    [(name, np.uint32) for name in ("target", "n_entries", "local")]
    + [("branch", np.int32), ("weight", np.float64)]
)
# A class in the node in hand: its weight there and left of a cut, and its terms of the entropy.
SIDES = np.dtype([(name, np.float64) for name in ("total", "left", "terms")])
CUT = np.dtype([(name, np.float64) for name in ("left", "terms", "low", "high")])
TEST = np.dtype(
    [("feature", np.int64), *((name, np.float64) for name in ("gain", "ratio", "low", "high"))]
)


class Work(NamedTuple):
    nodes: Array
    counts: Array  # (nodes, classes)
    members: Array
    rows: Array
    stack: Array  # twice as long as `nodes`
    sizes: Array  # of the stack and of the tree


class SplitSearch(NamedTuple):
    n_values: Array  # of each nominal feature, and 0 for a numeric one
    in_mean: Array  # whether a feature counts towards the mean gain
    table: Array  # x log₂ x for whole x
    sides: Array
    cuts: Array
    tests: Array


@subroutine
def _value(X: SparseRows, n_features: int, row: int, feature: int) -> float:
    """X is dense if it lists no row starts."""
    if len(X.starts) == 0:
        return X.values[row * n_features + feature]
    low, end = X.starts[row], X.starts[row + 1]
    high = end
    while low < high:
        middle = (low + high) >> 1
        is_before = element(X.columns, middle) < feature
        low, high = middle + 1 if is_before else low, high if is_before else middle
    return X.values[low] if low < end and X.columns[low] == feature else 0.0


@subroutine
def _branch(value: float, threshold: float) -> int:
    """−1 for a missing value. A nominal test has a NaN threshold, and values from 1 up."""
    if math.isnan(value):
        return -1
    return int(value) - 1 if math.isnan(threshold) else int(value - threshold >= EQUAL)


@subroutine
def _divide(X: SparseRows, n_features: int, work: Work, at: int) -> bool:
    """Give a node's rows to its children, or return False if there is no room for that."""
    node, members = work.nodes[at], work.members
    children = work.nodes[node.first_child : node.first_child + node.n_children]
    for child in children:
        child.end, child.share = 0, 0.0
    n_missing, known = 0, 0.0
    for member in members[node.start : node.end]:
        branch = _branch(_value(X, n_features, member.row, node.feature), node.threshold)
        work.rows[member.row].branch = branch
        if branch < 0:
            n_missing += 1
        else:
            children[branch].end += 1
            children[branch].share += member.weight
            known += member.weight
    free = node.free
    for child in children:
        child.share = child.share / known if known > 0 else 1 / len(children)
        size = child.end + n_missing * (child.share > 0)
        child.start = child.end = free
        free += size
    if free > len(members):
        return False
    for member in members[node.start : node.end]:
        branch = work.rows[member.row].branch
        for child in children if branch < 0 else children[branch : branch + 1]:
            if branch >= 0 or child.share > 0:
                members[child.end].row = member.row
                members[child.end].weight = member.weight * (child.share if branch < 0 else 1.0)
                child.end += 1
    # With no row in two branches, the children can share their parent's place.
    shift = 0 if n_missing else node.free - node.start
    if shift:
        for place in range(node.start, node.end):
            members[place] = members[place + shift]
    for child in children:
        child.start -= shift
        child.end -= shift
        child.free = node.free if shift else free
    return True


@subroutine
def _add_classes(work: Work, at: int, counts: Array, keep: bool) -> tuple[float, float]:
    """Set `counts` from a node's rows, on top of its own counts if `keep`.

    Returns their sum, and the errors of a leaf that had them.
    """
    for target in range(len(counts)):
        counts[target] = work.counts[at, target] if keep else 0.0
    for member in work.members[work.nodes[at].start : work.nodes[at].end]:
        counts[work.rows[member.row].target] += member.weight
    weight = most = 0.0
    for count in counts:
        weight, most = weight + count, max(most, count)
    return weight, weight - most


@subroutine
def _x_log_x(x: float, table: Array) -> float:
    """The table is empty unless all weights are whole."""
    if len(table):
        return element(table, int(x))
    return x * math.log2(x) if x > EQUAL else 0.0


@subroutine
def _terms(left: float, total: float, table: Array) -> float:
    return _x_log_x(left, table) + _x_log_x(total - left, table)


@subroutine
def _note_cut(
    cut: Any, left: float, terms: float, low: float, high: float, least: float, known: float
) -> bool:
    """Describe a cut, and say whether it is allowed."""
    cut.left, cut.terms, cut.low, cut.high = left, terms, low, high
    return (low + _LEAST_GAP < high) & (min(left, known - left) >= least - EQUAL)


@subroutine
def _list_cuts(
    entries: Array,
    values: Array,
    rows: Array,
    sides: Array,
    table: Array,
    cuts: Array,
    has_zeros: bool,
    known: float,
    terms: float,
    least: float,
) -> int:
    """Fill `cuts` with the allowed ones of a numeric feature, and return their number."""
    # Ties make a branch on each cut unpredictable, so all are written and the allowed ones kept.
    n_cuts, left, previous, start, end = 0, 0.0, np.inf, 0, 0 if has_zeros else len(entries)
    while end < len(entries) and values[entries[end].place] < 0:
        end += 1
    for part in range(1 + has_zeros):
        if part:
            n_cuts += _note_cut(cuts[n_cuts], left, terms, previous, 0.0, least, known)
            # The left side becomes all but the entries still to come.
            start, end, left, terms, previous = end, len(entries), 0.0, 0.0, 0.0
            for side in sides:
                side.left = side.total
            for entry in entries[start:]:
                sides[rows[entry.row].local].left -= rows[entry.row].weight
            for side in sides:
                side.terms = _terms(side.left, side.total, table)
                left, terms = left + side.left, terms + side.terms
        for entry in entries[start:end]:
            row, value = rows[entry.row], values[entry.place]
            n_cuts += _note_cut(cuts[np.uint64(n_cuts)], left, terms, previous, value, least, known)
            side = sides[row.local]
            side.left += row.weight
            before, side.terms = side.terms, _terms(side.left, side.total, table)
            left, terms, previous = left + row.weight, terms + (side.terms - before), value
    return n_cuts


@subroutine
def _nominal_test(
    entries: Array, values: Array, rows: Array, sides: Array, table: Array, least: float
) -> tuple[float, float, int]:
    """The entropy left, Σ x log x of the branches' weights, and how many are heavy enough."""
    entropy, branch_terms, n_heavy, start = 0.0, 0.0, 0, 0
    while start < len(entries):
        end, weight = start, 0.0
        while end < len(entries) and values[entries[end].place] == values[entries[start].place]:
            row = rows[entries[end].row]
            sides[row.local].left += row.weight
            weight += row.weight
            end += 1
        for entry in entries[start:end]:
            side = sides[rows[entry.row].local]
            entropy -= _x_log_x(side.left, table)
            side.left = 0.0
        branch_terms += _x_log_x(weight, table)
        n_heavy += weight >= least - EQUAL
        start = end
    return entropy + branch_terms, branch_terms, n_heavy


@subroutine
def _list_tests(
    columns: SortedColumns, search: SplitSearch, work: Work, entries: Array, at: int, least: float
) -> int:
    """Fill `search.tests` with each feature's best test at a node, and return their number."""
    node, rows, counts, values = work.nodes[at], work.rows, work.counts[at], columns.values
    # Classes are numbered afresh, so that a search costs only those that the node has.
    n_classes, is_whole, numbers = 0, node.weight < len(search.table), work.counts[-1]
    for target in range(len(counts)):
        numbers[target] = n_classes
        search.sides[n_classes + len(counts)].total = counts[target]
        n_classes += counts[target] > 0
    for member in work.members[node.start : node.end]:
        row = rows[member.row]
        row.local, row.weight = int(numbers[row.target]), member.weight
        is_whole &= member.weight == math.floor(member.weight)
    table = search.table[: len(search.table) * is_whole]
    sides, n_tests, end = search.sides[:n_classes], 0, node.first_entry
    for feature in range(len(search.n_values)):
        start, beyond = end, min(node.end_entry, end + node.end - node.start)
        if start == beyond or entries[start].place >= columns.starts[feature + 1]:
            continue
        while end < beyond:
            middle = (end + beyond) >> 1
            is_own = entries[np.uint64(middle)].place < columns.starts[feature + 1]
            end, beyond = middle + 1 if is_own else end, beyond if is_own else middle
        for local in range(n_classes):
            sides[local].total = search.sides[local + len(counts)].total
        last = end
        while last > start and math.isnan(values[entries[last - 1].place]):
            last -= 1
            sides[rows[entries[last].row].local].total -= rows[entries[last].row].weight
        known = terms = 0.0
        for side in sides:
            side.left, side.terms = 0.0, _x_log_x(side.total, table)
            known += side.total
            terms += side.terms
        test, before = search.tests[n_tests], _x_log_x(known, table) - terms
        if search.n_values[feature]:
            after, branch_terms, n_heavy = _nominal_test(
                entries[start:last], values, rows, sides, table, least
            )
            test.gain = (before - after) / node.weight
            n_tests += n_heavy >= 2
        else:
            has_zeros = end - start < node.end - node.start
            side_weight = max(least, min(0.1 * known / len(counts), 25.0))
            given = entries[start:last], values, rows, sides, table, search.cuts
            n_cuts = _list_cuts(*given, has_zeros, known, terms, side_weight)
            after, branch_terms = before, 0.0
            for cut in search.cuts[:n_cuts]:
                sides_terms = _terms(cut.left, known, table)
                if sides_terms - cut.terms < after - EQUAL * node.weight:
                    after, branch_terms = sides_terms - cut.terms, sides_terms
                    test.low, test.high = cut.low, cut.high
            test.gain = (before - after - math.log2(max(n_cuts, 1))) / node.weight
            n_tests += test.gain >= EQUAL
        split = _x_log_x(node.weight, table) - branch_terms - _x_log_x(node.weight - known, table)
        test.feature, test.ratio = feature, test.gain * node.weight / split if split > EQUAL else 0
    return n_tests


@subroutine
def _choose(tests: Array, in_mean: Array) -> int:
    """The first test with the highest gain ratio among those of at least mean gain, or −1."""
    total, count, best, best_ratio = 0.0, 0, -1, 0.0
    for test in tests:
        total += test.gain * in_mean[test.feature]
        count += in_mean[test.feature]
    for at in range(len(tests) if count else 0):
        if tests[at].gain >= total / count - 1e-3 and tests[at].ratio > best_ratio + EQUAL:
            best, best_ratio = at, tests[at].ratio
    return best


@subroutine
def _threshold(values: Array, has_zeros: bool, low: float, high: float) -> float:
    """The largest of a feature's training values that is not above the middle of a cut."""
    middle, start, end = low / 2 + high / 2, 0, len(values)
    while start < end:
        at = (start + end) >> 1
        if values[at] - middle < EQUAL and values[at] < high:
            low, start = max(low, values[at]), at + 1
        else:
            end = at
    return max(low, 0.0) if has_zeros and -middle < EQUAL else low


@subroutine
def _divide_entries(work: Work, entries: Array, at: int) -> bool:
    """Give a node's entries to its children, and stack them; False if there is no room.

    The child with the most takes its parent's place, and is grown last.
    """
    node = work.nodes[at]
    children, largest = work.nodes[node.first_child : node.first_child + node.n_children], 0
    for branch in range(len(children)):
        child = children[branch]
        child.end_entry = 0
        for member in work.members[child.start : child.end]:
            child.end_entry += work.rows[member.row].n_entries
        largest = branch if child.end_entry > children[largest].end_entry else largest
    free = node.free_entry
    for turn in range(len(children)):
        child = children[(largest + turn) % len(children)]
        child.first_entry = free if turn else node.first_entry
        child.free_entry = child.first_entry + child.end_entry
        child.end_entry = child.first_entry
        free = max(free, child.free_entry)
    if free > len(entries):
        return False
    for place in range(node.first_entry, node.end_entry):
        row, origin = entries[np.uint64(place)].row, entries[np.uint64(place)].place
        branch = work.rows[row].branch
        if branch >= 0:
            child = children[np.uint32(branch)]
            entry = entries[np.uint64(child.end_entry)]
            entry.row, entry.place = row, origin
            child.end_entry += 1
            continue
        for child in children:
            if child.share > 0:
                entries[child.end_entry].row, entries[child.end_entry].place = row, origin
                child.end_entry += 1
    for turn in range(len(children)):
        work.stack[work.sizes[0] - 1 + turn] = node.first_child + (largest + turn) % len(children)
    work.sizes[0] += len(children) - 1
    return True


@kernel
def grow(
    X: SparseRows,
    columns: SortedColumns,
    search: SplitSearch,
    work: Work,
    entries: Array,
    least: float,
) -> int:
    """Split the nodes on the stack, and their children in turn, and say why it stopped."""
    n_features, steps = len(search.n_values), 0
    while work.sizes[0] and steps < _STEPS_PER_CALL:
        at = work.stack[work.sizes[0] - 1]
        node, chosen = work.nodes[at], -1
        node.weight, node.errors = _add_classes(work, at, work.counts[at], _AFRESH)
        if node.weight >= 2 * least - EQUAL and node.errors >= EQUAL:
            steps += node.end_entry - node.first_entry + n_features
            n_tests = _list_tests(columns, search, work, entries, at, least)
            chosen = _choose(search.tests[:n_tests], search.in_mean)
        if chosen < 0:
            node.n_children = 0
            work.sizes[0] -= 1
            continue
        test = search.tests[chosen]
        node.feature, node.first_child = test.feature, work.sizes[1]
        node.n_children, node.threshold = search.n_values[test.feature], np.nan
        if node.n_children == 0:
            values = columns.values[columns.starts[test.feature] : columns.starts[test.feature + 1]]
            node.threshold = _threshold(values, len(values) < len(work.rows), test.low, test.high)
            node.n_children = 2
        # The last row of the counts is scratch space.
        if node.first_child + node.n_children >= len(work.nodes):
            return NEEDS_NODES
        if not _divide(X, n_features, work, at):
            return NEEDS_ROWS
        if not _divide_entries(work, entries, at):
            return NEEDS_ENTRIES
        work.sizes[1] += node.n_children
    if work.sizes[0]:
        return PAUSED
    # A subtree that makes no fewer training errors than a leaf would becomes that leaf.
    for at in range(work.sizes[1] - 1, -1, -1):
        node, errors = work.nodes[at], 0.0
        for child in work.nodes[node.first_child : node.first_child + node.n_children]:
            errors += child.errors
        if node.n_children:
            node.n_children *= errors < node.errors - 1e-3
            node.errors = errors
    return DONE


@subroutine
def _expected_errors(weight: float, errors: float, confidence: float, z: float) -> float:
    """The upper bound on a leaf's errors, at the given confidence."""
    if weight < EQUAL:
        return 0.0
    at_least_one = max(errors, 1.0)
    bound = max(weight, at_least_one)
    if at_least_one + 0.5 < weight:
        rate, square = (at_least_one + 0.5) / weight, z * z / weight
        spread = math.sqrt(square * (rate * (1 - rate) + square / 4))
        bound = weight * (rate + square / 2 + spread) / (1 + square)
    if errors >= 1:
        return bound
    return errors * bound + (1 - errors) * weight * (1 - confidence ** (1 / weight))


@subroutine
def _errors_if_raised(
    X: SparseRows,
    n_features: int,
    work: Work,
    at: int,
    heaviest: int,
    rule: tuple[float, float, bool],
) -> float:
    """The expected errors of a node's heaviest child given all its rows; −1 if room runs out.

    With no missing values the child's own rows would go where they went, so only the rest are sent.
    """
    confidence, z, is_complete = rule
    node, raised = work.nodes[at], work.nodes[heaviest]
    if node.free + node.end - node.start > len(work.members):
        return -1.0
    raised.start = raised.end = node.free
    for member in work.members[node.start : node.end]:
        value = _value(X, n_features, member.row, node.feature)
        work.members[raised.end] = member
        raised.end += (
            not is_complete or _branch(value, node.threshold) != heaviest - node.first_child
        )
    raised.free = raised.end
    errors, top = 0.0, work.sizes[0]
    work.stack[top] = heaviest
    while top >= work.sizes[0]:
        at = work.stack[top]
        node = work.nodes[at]
        top -= 1
        if node.start == node.end:
            errors += node.errors * is_complete
        elif node.n_children == 0:
            weight, wrong = _add_classes(work, at, work.counts[-1], is_complete)
            errors += _expected_errors(weight, wrong, confidence, z)
        elif _divide(X, n_features, work, at):
            for child in range(node.first_child, node.first_child + node.n_children):
                top += 1
                work.stack[top] = child
        else:
            return -1.0
    return errors


@kernel
def prune(X: SparseRows, n_features: int, work: Work, rule: tuple[float, float, bool]) -> int:
    """Prune the subtrees on the stack, bottom up, and say why it stopped.

    `rule` is the confidence, its normal quantile, and whether X has no missing value.
    """
    steps = 0
    while work.sizes[0] and steps < _STEPS_PER_CALL // 64:
        at = work.stack[work.sizes[0] - 1]
        node = work.nodes[at]
        steps += node.end - node.start
        node.weight, wrong = _add_classes(work, at, work.counts[at], _AFRESH)
        if node.n_children and not node.is_open:
            if not _divide(X, n_features, work, at):
                return NEEDS_ROWS
            for child in range(node.first_child, node.first_child + node.n_children):
                work.stack[work.sizes[0]] = child
                work.sizes[0] += 1
            node.is_open = True
            continue
        node.errors = _expected_errors(node.weight, wrong, rule[0], rule[1])
        if node.n_children:
            as_tree, heaviest = 0.0, node.first_child
            for child in range(node.first_child, node.first_child + node.n_children):
                as_tree += work.nodes[child].errors
                if work.nodes[child].weight > work.nodes[heaviest].weight - EQUAL:
                    heaviest = child
            if_raised = _errors_if_raised(X, n_features, work, at, heaviest, rule)
            if if_raised < 0:
                return NEEDS_ROWS
            node.is_open = False
            if node.errors < min(as_tree, if_raised) + 0.1 + EQUAL:
                node.n_children = 0
            elif if_raised < as_tree + 0.1 + EQUAL:
                raised = work.nodes[heaviest]
                node.feature, node.threshold = raised.feature, raised.threshold
                node.first_child, node.n_children = raised.first_child, raised.n_children
                continue
            else:
                node.errors = as_tree
        work.sizes[0] -= 1
    return PAUSED if work.sizes[0] else DONE


@kernel
def add_frequencies(
    X: SparseRows,
    n_features: int,
    links: Array,
    thresholds: Array,
    counts: Array,
    weights: Array,
    stack: Array,
    shares: Array,
    result: Array,
) -> None:
    """Add the class frequencies of the leaves that each row reaches, or of an empty one's parent.

    A node's `links` are its feature, its first child and its number of children.
    """
    for row in range(len(result)):
        stack[0], shares[0], size = 0, 1.0, 1
        while size:
            size -= 1
            at, share, branch = stack[size], shares[size], 0
            while links[at, 2]:
                branch = _branch(_value(X, n_features, row, links[at, 0]), thresholds[at])
                if branch < 0 or weights[links[at, 1] + branch] == 0:
                    break
                at = links[at, 1] + branch
            if branch >= 0:
                for target in range(result.shape[1]):
                    result[row, target] += share * counts[at, target] / weights[at]
                continue
            for child in range(links[at, 1], links[at, 1] + links[at, 2]):
                stack[size], shares[size] = child, share * weights[child] / weights[at]
                size += weights[child] > 0
