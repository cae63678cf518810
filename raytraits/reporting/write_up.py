"""Writes the tables of scores, the figures, the report and the model card of a study."""

from pathlib import Path

from raytraits.own_files import updating
from raytraits.progress import Progress
from raytraits.results.csv_files import write_csv
from raytraits.results.summary import Results

TABLES = ("scores", "comparisons", "subgroups")
IF_ANY = ("beyond_subgroups", "rater_groups")
REPORT, CARD, WITH_FACES = "report.html", "model-card.md", "report-with-faces.html"


def is_written_up(folder: Path) -> bool:
    files = [REPORT, CARD, "figures", *(f"{table}.csv" for table in TABLES)]
    return all((folder / file).exists() for file in files)


def write_up(results: Results, photos: Path | None = None) -> None:
    from raytraits.reporting.figures import plan_figures
    from raytraits.reporting.pages import model_card, report_page
    from raytraits.reporting.saving import save

    plots = plan_figures(results)
    # Even a quiet command says what became of a file that the user may have edited.
    with updating(results.folder, Progress().say, obsolete="figures/*") as draft:
        for table in TABLES:
            write_csv(getattr(results, table), draft / f"{table}.csv")
        for table in IF_ANY:
            if len(rows := getattr(results, table)):
                write_csv(rows, draft / f"{table}.csv")
        if len(results.raters) and not (results.folder / "raters.csv").exists():
            write_csv(results.raters, draft / "raters.csv")  # which a migration has computed
        if found := results.explanation:
            write_csv(found.explanations, draft / "explanations.csv")
            write_csv(found.scores, draft / "explanation_scores.csv")
        (draft / "figures").mkdir()
        figures = [save(plot, results.study, draft / "figures") for plot in plots]
        (draft / CARD).write_text(model_card(results), "utf-8")
        (draft / REPORT).write_text(report_page(results, figures), "utf-8")
        if photos:
            (draft / WITH_FACES).write_text(report_page(results, figures, photos), "utf-8")
