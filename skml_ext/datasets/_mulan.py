"""MULAN's XML file, which names the labels and may nest them."""

import re
from pathlib import Path
from xml.etree import ElementTree

from skml_ext.datasets._files import file_error, without_compression

Parents = dict[str, list[str]]

_VARIANT = re.compile(r"[-_. ](train(ing)?|test(ing)?|val(id(ation)?)?|dev|sparse|dense)[-_]?\d*$")


def xml_beside(path: Path) -> Path | None:
    """NAME.xml, for NAME.arff, NAME-train.arff, NAME-test-sparse.arff and so on."""
    beside = {file.stem.lower(): file for file in sorted(path.parent.glob("*.[xX][mM][lL]"))}
    stem, is_shorter = without_compression(path).stem.lower(), 1
    while is_shorter and stem not in beside:
        stem, is_shorter = _VARIANT.subn("", stem)
    return beside.get(stem)


def read_label_xml(path: Path) -> Parents:
    """Each label, at any depth, with the labels that it is nested in."""
    try:
        root = ElementTree.parse(path).getroot()
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        raise file_error(path, f"this is not well-formed XML ({error}).") from error
    labels = root.findall(".//{*}label")
    parents: Parents = {label.get("name", ""): [] for label in labels}
    if not parents or "" in parents:
        raise file_error(path, 'every label must be given as <label name="...">.')
    for label in labels:
        for child in label.iterfind("{*}label"):
            if label.attrib["name"] not in (above := parents[child.attrib["name"]]):
                above.append(label.attrib["name"])
    return parents
