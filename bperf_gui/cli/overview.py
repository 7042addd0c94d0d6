"""The overview as text for people."""

from bperf_gui.cli.output import print_table, print_text
from bperf_gui.inference.analysis import Analysis
from bperf_gui.report.overview.study import Overview


def print_gist(overview: Overview, analysis: Analysis) -> None:
    print()
    print_text("Overview" + f", at load {overview.level.load}" * (len(analysis.levels) > 1), bold=True)
    for sentence in overview.sentences:
        print_text(sentence, 2)


def print_sections(overview: Overview) -> None:
    for section in overview.sections:
        print()
        print_text(section.title, bold=True)
        for sentence in section.sentences:
            print_text(sentence, 2)
        if section.table:
            columns = [
                column[0].lower() + column[1:] if column[1].islower() else column
                for column in section.table.columns
            ]
            print_table(columns, section.table.rows, range(section.text_columns), 2)
