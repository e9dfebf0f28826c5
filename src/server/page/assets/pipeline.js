// The picture of the pipeline. /status gives totals, and what is drawn is their change between two readings.

import { formatRate, formatShare, formatSize } from "./units.js";

const byId = (id) => document.getElementById(id);
const diskRates = Array.from({ length: 60 }, () => 0);
let previous = null;

function fill(bar, share) {
  bar.style.width = formatShare(Math.min(share, 1));
}

function drawStages(stages, busyShares) {
  const list = byId("stages");
  if (list.children.length !== stages.length) list.replaceChildren(...stages.map(() => byId("stage").content.cloneNode(true)));
  stages.forEach((stage, index) => {
    const item = list.children[index];
    item.querySelector(".name").textContent = stage.name;
    item.querySelector(".queue").textContent =
      stage.queue_limit > 0 ? `queue ${stage.queue} of ${stage.queue_limit}, at most ${stage.peak_queue} so far` : "";
    if (!busyShares) return;
    item.querySelector(".busy").textContent = `${formatShare(busyShares[index])} busy`;
    fill(item.querySelector(".bar i"), busyShares[index]);
  });
}

function drawDisk(bytesPerSecond) {
  diskRates.shift();
  diskRates.push(bytesPerSecond);
  const most = Math.max(1, ...diskRates);
  byId("disk").textContent = `${formatSize(bytesPerSecond)}/s`;
  const points = diskRates.map((rate, index) => `${index},${20 - (20 * rate) / most}`);
  byId("disk-history").setAttribute("points", `0,20 ${points.join(" ")} 59,20`);
}

function drawExperts(change) {
  const [hit, prefetched, missed] = ["hit", "prefetched", "missed"].map((name) => change(`experts_${name}`));
  const used = hit + prefetched + missed;
  if (used === 0) return;
  for (const [name, count] of Object.entries({ hit, prefetched, missed })) fill(byId(name), count / used);
  byId("experts").textContent = `${formatShare(hit / used)} cache hits`;
  byId("expert-shares").textContent = `${formatShare(prefetched / used)} read ahead, ${formatShare(missed / used)} on demand`;
}

function describeActivity(change, working) {
  if (change("tokens") > 0 && change("decode_s") > 0) return formatRate(change("tokens") / change("decode_s"));
  return working ? "at work" : "idle";
}

/** Returns whether the model is at work. While it is not, the stages and experts stay as they last were. */
export function drawPipeline({ loaded: now, uptime_s: time }) {
  const sameModel = now && previous?.model === now.model && previous.time < time && previous.tokens <= now.tokens;
  const before = sameModel ? previous : null;
  previous = now && { ...now, time };
  byId("picture").hidden = !now;
  if (!now) {
    byId("activity").textContent = "no model is loaded";
    return false;
  }

  const change = (name) => (before ? now[name] - before[name] : 0);
  const seconds = before ? time - before.time : 1;
  const busy = now.stages.map((stage, index) => (before ? stage.busy_s - before.stages[index].busy_s : 0));
  const working = busy.some((busySeconds) => busySeconds > 0);
  previous.working = working;
  // The span in which the work ended is partly idle, so the one before it is the picture to keep.
  const isFair = !before || (working && (now.running > 0 || !before.working));
  // A stage's time is summed over its threads. Fetching has none: it is busy while any read is in flight.
  const shareOf = (busySeconds, index) => busySeconds / seconds / (now.stages[index].name === "fetch" ? 1 : now.threads);
  drawStages(now.stages, isFair ? busy.map((each, index) => Math.min(1, shareOf(each, index))) : null);
  drawDisk(change("bytes_read") / seconds);
  drawExperts(change);
  fill(byId("resident"), now.rss_bytes / now.budget_bytes);
  byId("memory").textContent = `${formatSize(now.rss_bytes)} of ${formatSize(now.budget_bytes)}`;
  byId("bottleneck").textContent = now.bottleneck || "The bottleneck is named here once a reply is under way.";
  byId("activity").textContent = describeActivity(change, working);
  byId("picture").classList.toggle("idle", !working);
  return working;
}
