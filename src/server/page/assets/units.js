export function formatSize(bytes) {
  const units = ["B", "KiB", "MiB", "GiB", "TiB"];
  const power = Math.min(Math.floor(Math.log2(Math.max(bytes, 1)) / 10), units.length - 1);
  const amount = bytes / 1024 ** power;
  return `${amount.toFixed(power > 0 && amount < 10 ? 1 : 0)} ${units[power]}`;
}

export const formatShare = (share) => `${Math.round(100 * share)}%`;
export const formatRate = (tokensPerSecond) => `${tokensPerSecond.toFixed(tokensPerSecond < 1 ? 2 : 1)} tokens/s`;
