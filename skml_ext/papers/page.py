"""The report of a reproduction."""

from skml_ext.experiment.analysis import Analysis
from skml_ext.experiment.reporting.page import Section, dataset_section, render
from skml_ext.experiment.reporting.phrases import listed
from skml_ext.experiment.reporting.tables import settings_table
from skml_ext.papers import agreement, claims, mulan, published, tables
from skml_ext.papers.settings import SETTINGS


def reproduction_page(results: Analysis) -> str:
    names = [f"the {published.PAPERS[paper]}" for paper in results.record.papers]
    judgements, figures = claims.judge(results), agreement.compared(results)
    return render(
        "papers/page.html.jinja",
        results,
        title=f"Reproduction of {listed(names)}",
        verdict=agreement.headline(figures),
        findings=agreement.findings(figures),
        agreement=agreement.tables(figures),
        claims=claims.overall(judgements),
        margin=claims.MARGIN,
        sections=_sections(results),
        settings=settings_table(results, "Settings that the paper leaves open"),
        judgements=judgements,
        papers=published.PAPERS,
        citations=published.CITATIONS,
    )


def _sections(results: Analysis) -> list[Section]:
    lead = "Published figures are in brackets, below ours. Rows without any are our additions."
    sections = [Section("Measured beside published", lead, tables=tables.paper_tables(results))]
    if "MaxLDBP" in results.outcomes("yeast"):
        sections[0].tables.append(tables.paper_wins_table(results))
        sections[0].tables.sort(key=lambda table: not table.title.startswith("MaxLDBP"))
    for paper, name, protocol in published.designs(results.record.papers):
        dataset = published.run_name(name, protocol)
        if dataset in results.datasets and protocol != mulan.PROTOCOL:
            finished = results.outcomes(dataset)
            methods = [s.method for s in SETTINGS[paper, protocol] if s.method in finished]
            title = f"{published.PAPERS[paper]}: {dataset} in detail"
            sections.append(dataset_section(results, title, dataset, methods))
    return sections
