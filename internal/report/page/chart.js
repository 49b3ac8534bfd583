import {el, fill} from "./dom.js";
import {brief} from "./format.js";

const height = 170;
const color = name => () => getComputedStyle(document.documentElement).getPropertyValue(name);
const time = (seconds, withSeconds) => new Date(seconds * 1000).toLocaleTimeString(undefined,
  {hour: "2-digit", minute: "2-digit", second: withSeconds ? "2-digit" : undefined, hourCycle: "h23"});
const date = seconds => new Date(seconds * 1000).toLocaleDateString();
const timeSteps = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21600, 43200, 86400, 604800];

// rateChart draws a run's records a second over its whole life.
export function rateChart() {
  const title = el("h3"), reading = el("span.muted"), area = el("div.chart");
  const axis = {stroke: color("--muted"), font: "11px system-ui, sans-serif", ticks: {show: false}};
  const plot = new uPlot({
    width: 300, height, legend: {show: false}, padding: [10, 24, 0, 0],
    cursor: {y: false, drag: {x: false, y: false}},
    scales: {y: {range: (_, __, max) => [0, 1.15 * max || 1]}},
    axes: [
      {...axis, size: 28, space: 84, grid: {show: false}, incrs: timeSteps,
        values: (_, ticks, __, ___, step) => ticks.map(t => step < 86400 ? time(t, step < 60) : date(t))},
      {...axis, size: 46, space: 34, grid: {stroke: color("--line"), width: 1},
        values: (_, ticks) => ticks.map(brief)},
    ],
    series: [{}, {stroke: color("--accent"), fill: color("--accent-wash"), width: 2, points: {show: false}}],
    hooks: {setCursor: [({cursor: {idx}, data}) => {
      reading.textContent = data[0]?.[idx] ? `${brief(data[1][idx])}/s at ${time(data[0][idx], true)}` : "";
    }]},
  }, [[], []], area);
  const observer = new ResizeObserver(() => area.clientWidth && plot.setSize({width: area.clientWidth, height}));
  observer.observe(area);
  return {
    node: el("section", el("div.head", title, reading), area),
    update(history, unit) {
      fill(title, `${unit} a second`);
      const points = history.length > 1 ? history : [];
      plot.setData([points.map(p => p.at), points.map(p => p.rate)]);
    },
    close() {
      observer.disconnect();
      plot.destroy();
    },
  };
}
