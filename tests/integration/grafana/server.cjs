// Stands in for Grafana's server, which is written in Go and is not on npm. It follows that
// server's pkg/promlib: it passes a query to Prometheus, and makes a data frame of each series.
const { rangeUtil } = require("@grafana/data");

async function ask(url) {
  const reply = await (await fetch(url)).json();
  if (reply.status !== "success") throw new Error(`${reply.error}: ${url}`);
  return reply;
}

function toFrame(query, resultType, { metric, value, values = [value] }) {
  const legend = query.legendFormat.replace(/\{\{(.+?)\}\}/g, (_, label) => metric[label] ?? "");
  const config = { displayNameFromDS: legend || query.expr };
  const fields = [
    { name: "Time", type: "time", config: { interval: query.intervalMs } },
    { name: metric.__name__ ?? "Value", type: "number", labels: metric, config },
  ];
  return {
    schema: { refId: query.refId, meta: { custom: { resultType } }, fields },
    data: { values: [values.map(([time]) => time * 1000), values.map(([, text]) => Number(text))] },
  };
}

async function runQuery(source, query, from, to) {
  const step = query.intervalMs / 1000;
  const scrape = rangeUtil.intervalToSeconds(source.jsonData.timeInterval);
  const expr = query.expr
    .replaceAll("$__range", `${Math.round(to - from)}s`)
    .replaceAll("$__rate_interval", `${Math.max(step + scrape, 4 * scrape)}s`);
  const align = (time) => Math.floor(time / step) * step;
  const times = query.instant ? { time: to } : { start: align(from), end: align(to), step };
  const path = query.instant ? "query" : "query_range";
  const search = new URLSearchParams({ query: expr, ...times });
  const { data } = await ask(`${source.url}/api/v1/${path}?${search}`);
  const frames = data.result.map((series) => toFrame(query, data.resultType, series));
  const empty = { schema: { refId: query.refId, fields: [] }, data: { values: [] } };
  return { frames: frames.length ? frames : [empty] };
}

exports.respond = async (source, { url, data: body }) => {
  const [, resource] = url.split("/resources");
  if (resource) return { data: await ask(source.url + resource) };
  const results = {};
  for (const query of body.queries) {
    results[query.refId] = await runQuery(source, query, body.from / 1000, body.to / 1000);
  }
  return { data: { results } };
};
