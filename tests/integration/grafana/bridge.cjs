// Opens a dashboard with Grafana's libraries. Each line in is {dashboard, source, search}, where
// `search` is the query string of the page's address. Each line out is what the page would hold.
globalThis.console = new console.Console(process.stderr);

// As much of a browser as the libraries need in order to load. Nothing is drawn or edited.
require("global-jsdom")(undefined, { url: "http://localhost/" });
globalThis.CustomEvent = window.CustomEvent;
globalThis.IntersectionObserver = class {};
globalThis.matchMedia = () => new EventTarget();

// Only a bundler can load these: style sheets, the query editor and the panel builders' defaults.
const unloadable = /\.css$|^monaco-promql$|_types\.gen$/;
const Module = require("node:module");
const load = Module._load;
Module._load = (name, ...rest) =>
  unloadable.test(name) ? { promLanguageDefinition: {} } : load(name, ...rest);

const data = require("@grafana/data");
const { PrometheusDatasource } = require("@grafana/prometheus");
const runtime = require("@grafana/runtime");
const scenes = require("@grafana/scenes");
const { from, lastValueFrom, map, tap } = require("rxjs");
const { respond } = require("./server.cjs");

const theme = data.createTheme();
const timeZone = "utc";

// Grafana's application fills these registries, and its table panel declares `cellOptions`.
data.standardTransformersRegistry.setInit(() =>
  [...new Set(Object.values(data.standardTransformers))].map((transformation) => ({
    id: transformation.id,
    transformation,
  })),
);
data.standardFieldConfigEditorRegistry.setInit(() =>
  Object.entries({
    unit: data.stringOverrideProcessor,
    noValue: data.stringOverrideProcessor,
    color: data.identityOverrideProcessor,
    thresholds: data.thresholdsOverrideProcessor,
    mappings: data.valueMappingsOverrideProcessor,
    links: data.dataLinksOverrideProcessor,
  }).map(([id, process]) => ({ id, path: id, process, shouldApply: () => true })),
);
const plugin = new data.PanelPlugin(null).useFieldConfig({
  useCustomConfig: (builder) =>
    builder.addCustomEditor({
      id: "cellOptions",
      path: "cellOptions",
      process: data.identityOverrideProcessor,
      shouldApply: () => true,
    }),
});
runtime.setRunRequest((_, request, run) =>
  run(request).pipe(map((reply) => ({ state: data.LoadingState.Done, series: reply.data }))),
);

function toVariable({ current, multi, options, ...model }) {
  const state = { ...model, ...current, isMulti: multi, defaultToAll: model.includeAll };
  return model.type === "datasource"
    ? new scenes.DataSourceVariable({ ...state, pluginId: model.query })
    : new scenes.QueryVariable(state);
}

function connect(source, replace, errors) {
  const datasource = new PrometheusDatasource(source, { replace });
  const find = ({ uid }) => (replace(uid) === source.uid ? source : undefined);
  // The data source would swallow a query that Prometheus refuses, and show it as no data.
  const noted = tap({ error: (error) => errors.push(error.message) });
  runtime.setBackendSrv({ fetch: (request) => from(respond(source, request)).pipe(noted) });
  runtime.setDataSourceSrv({
    getList: () => [source],
    getInstanceSettings: find,
    get: async (reference) => find(reference) && datasource,
  });
  return datasource;
}

function cell(display, links = []) {
  const text = data.formattedValueToString(display);
  const colour = data.colorManipulator.asHexString(display.color);
  return { text, number: display.numeric, colour, link: links[0]?.href };
}

async function show(panel, datasource, range, replaceVariables) {
  const { targets, maxDataPoints, transformations } = panel;
  const interval = data.rangeUtil.calculateInterval(range, maxDataPoints, datasource.interval);
  const request = { targets, range, timezone: timeZone, scopedVars: {}, ...interval };
  const reply = await lastValueFrom(datasource.query(request));
  const { fieldConfig, options } = data.getPanelOptionsWithDefaults({
    plugin,
    currentOptions: panel.options,
    currentFieldConfig: panel.fieldConfig,
  });
  const context = { fieldConfig, replaceVariables, theme, timeZone };
  const frames = data.applyFieldOverrides({
    ...context,
    data: await lastValueFrom(data.transformDataFrame(transformations, reply.data)),
    fieldConfigRegistry: plugin.fieldConfigRegistry,
  });
  const fields = frames.flatMap((frame) =>
    frame.fields.map((field) => ({
      name: data.getFieldDisplayName(field, frame, frames),
      type: field.type,
      cellType: field.config.custom?.cellOptions?.type,
      cells: field.values.map((value, valueRowIndex) =>
        cell(field.display(value), field.getLinks({ valueRowIndex })),
      ),
    })),
  );
  const { reduceOptions } = options;
  if (!reduceOptions) return { fields };
  const stats = data.getFieldDisplayValues({ ...context, data: frames, reduceOptions });
  return { fields, stats: stats.map(({ display }) => cell(display)) };
}

async function open({ dashboard, source, search }) {
  const variables = dashboard.templating.list.map(toVariable);
  const scene = new scenes.EmbeddedScene({
    $timeRange: new scenes.SceneTimeRange({ ...dashboard.time, timeZone }),
    $variables: new scenes.SceneVariableSet({ variables }),
    body: new scenes.SceneCanvasText({ text: "" }),
  });
  const replace = (...given) => scenes.sceneGraph.interpolate(scene, ...given);
  const page = { options: {}, panels: {}, errors: [] };
  const datasource = connect(source, replace, page.errors);
  scenes.sceneUtils.syncStateFromSearchParams(scene, new URLSearchParams(search));

  for (const variable of variables) {
    await lastValueFrom(variable.validateAndUpdate());
    page.options[variable.state.name] = variable.state.options.map(({ value }) => value);
  }
  const range = scene.state.$timeRange.state.value;
  for (const panel of dashboard.panels.filter(({ targets }) => targets)) {
    page.panels[panel.title] = await show(panel, datasource, range, replace);
  }
  return page;
}

(async () => {
  for await (const line of require("node:readline").createInterface({ input: process.stdin })) {
    const page = await open(JSON.parse(line)).catch((error) => ({ errors: [error.stack] }));
    process.stdout.write(`${JSON.stringify(page)}\n`);
  }
  process.exit();
})();
