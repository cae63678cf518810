// Runs in MLflow's page before MLflow does. app.py serves it.
const raytraits = {
  open(latestStudy) {
    // By itself, MLflow opens on its pages for language models, beside a chat panel.
    localStorage["mlflow.workflowType_v1"] ??= '"machine_learning"';
    localStorage["mlflow.assistant.fab.autoOpenedOnFirstLoad_v1"] ??= "true";
    if (!location.hash && latestStudy !== null)
      history.replaceState(null, "", `#/experiments/${latestStudy}/runs`);

    // MLflow keeps each table's columns and filter in the browser, and reads them on every visit.
    const read = Storage.prototype.getItem;
    Storage.prototype.getItem = function (key) {
      const table = /^MLflowLocalStorage-.*-ExperimentPage-(\[.*\])-ReactComponentState$/.exec(key);
      if (table) raytraits.offerState(key, JSON.parse(table[1]));
      return read.call(this, key);
    };

    // On Back and Forward between views, MLflow restores the filter but not the columns.
    addEventListener("hashchange", ({ oldURL, newURL }) => {
      const routes = [oldURL, newURL].map((url) => new URL(url.split("#")[1] ?? "", url));
      const [left, reached] = routes.map((route) => route.searchParams.get("viewStateShareKey"));
      if (left !== reached && routes[0].pathname === routes[1].pathname) location.reload();
    });
  },

  // Brings the stored state up to date with the studies, and keeps what the user has changed.
  offerState(key, studies) {
    const request = new XMLHttpRequest(); // blocking, because MLflow reads its state at once
    const query = new URLSearchParams(studies.map((study) => ["study", study]));
    let offer;
    try {
      request.open("GET", `raytraits/opening-state?${query}`, false);
      request.send();
      offer = JSON.parse(request.responseText);
    } catch {
      return; // the server has stopped
    }
    if (!offer) return;
    const lastKey = `raytraits.offered.${studies}`;
    const state = JSON.parse(localStorage[key] ?? "{}");
    const mlflows = {
      searchFilter: "",
      selectedColumns: ["Source", "Models", "Dataset"].map((name) => `attributes.\`${name}\``),
      columnOrder: [],
      columnWidths: {},
    };
    const last = (state.selectedColumns && JSON.parse(localStorage[lastKey] ?? "null")) || mlflows;
    const shown = state.selectedColumns ?? last.selectedColumns;
    for (const [name, value] of Object.entries(offer))
      if (JSON.stringify(state[name] ?? last[name]) === JSON.stringify(last[name]))
        state[name] = value;
    const added = shown.filter((column) => !last.selectedColumns.includes(column));
    const removed = last.selectedColumns.filter((column) => !shown.includes(column));
    const offered = offer.selectedColumns.filter((column) => !removed.includes(column));
    state.selectedColumns = [...new Set([...offered, ...added])];
    localStorage[key] = JSON.stringify(state);
    localStorage[lastKey] = JSON.stringify(offer);
  },

  // The axes that Compare starts with. MLflow would take the first settings in the alphabet.
  parameters({ allParamKeys, diffParamKeys }) {
    if (!allParamKeys.includes("regime")) return diffParamKeys.sort().slice(0, 3);
    return [...["study", "task"].filter((key) => diffParamKeys.includes(key)), "model", "regime"];
  },

  // Plot the score of arms, or else of folds or trials. MLflow would skip one that a failed run lacks.
  metrics({ allMetricKeys, sharedMetricKeys }) {
    const scores = [["R2", "Accuracy"], ["r2_mean", "accuracy_mean"], ["inner_loss"]]
      .map((keys) => keys.filter((key) => allMetricKeys.includes(key)))
      .find((keys) => keys.length);
    return scores ?? sharedMetricKeys.filter((key) => !key.startsWith("floor_")).slice(0, 1);
  },

  // MLflow draws a missing number just above the highest, so a failed arm would look the best.
  axis(mlflowsAxis, key, runs, valuesOfRun) {
    const axis = mlflowsAxis(key, runs, valuesOfRun);
    const values = runs.map((run) => valuesOfRun[run][key]?.value);
    if (axis.ticktext) {
      // It also cuts names to ten letters, after which two may look the same.
      values.forEach((value, run) => (axis.ticktext[axis.values[run]] = value ?? "none"));
      return axis;
    }
    if (!values.includes(undefined)) return axis;
    const known = values.filter((value) => value !== undefined).map(Number);
    const [low, high] = [Math.min(...known), Math.max(...known)];
    const none = low - (high - low || 1) / 4;
    const ticks = [...new Set([0, 1, 2, 3, 4].map((step) => low + ((high - low) * step) / 4))];
    return {
      label: key,
      values: values.map((value) => Number(value ?? none)),
      tickvals: [none, ...ticks],
      ticktext: ["none", ...ticks.map((tick) => String(Number(tick.toPrecision(4))))],
    };
  },
};
