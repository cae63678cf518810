"""MLflow's own server, with a first page that shows the latest study's arms."""

import os
from pathlib import Path
from typing import Any

from fastapi import Request, Response
from fastapi.responses import HTMLResponse
from mlflow import MlflowClient
from mlflow.server import REL_STATIC_DIR
from mlflow.server import app as flask_app
from mlflow.server.fastapi_app import create_fastapi_app
from starlette.routing import Route

from raytraits.tracking.views import ARMS_VIEW, VIEW_TAG

# By itself, MLflow opens on its pages for language models, beside a chat panel.
OPENING = """<script>
localStorage["mlflow.workflowType_v1"] ??= '"machine_learning"';
localStorage["mlflow.assistant.fab.autoOpenedOnFirstLoad_v1"] ??= "true";
if (!location.hash && {study} !== null)
  location.hash = "/experiments/{study}/runs?viewStateShareKey={view}";
</script>"""


def create_app() -> Any:
    app = create_fastapi_app()

    def first_page(request: Request) -> Response:
        script = OPENING.format(view=ARMS_VIEW, study=_latest_study())
        page = Path(flask_app.root_path, REL_STATIC_DIR, "index.html").read_text("utf-8")
        return HTMLResponse(page.replace("<head>", f"<head>{script}", 1))

    # The assistant would run programs and call language models on this machine's behalf.
    no_assistant = Route("/ajax-api/3.0/mlflow/assistant/{rest:path}", Response(status_code=404))
    app.router.routes[:0] = [Route("/", first_page), no_assistant]
    return app


def _latest_study() -> int | str:
    client = MlflowClient(os.environ["MLFLOW_BACKEND_STORE_URI"])
    studies = [
        e.experiment_id for e in client.search_experiments() if VIEW_TAG + ARMS_VIEW in e.tags
    ]
    runs = client.search_runs(studies, max_results=1) if studies else []
    return int(runs[0].info.experiment_id) if runs else "null"
