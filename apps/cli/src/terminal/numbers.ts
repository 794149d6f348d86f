export function formatCount(count: number): string {
  return Math.round(count).toLocaleString("en");
}

export function formatBytes(bytes: number): string {
  const power = Math.min(Math.floor(Math.log2(Math.max(bytes, 1)) / 10), 4);
  return `${Number((bytes / 1024 ** power).toFixed(1))} ${["bytes", "KiB", "MiB", "GiB", "TiB"][power]}`;
}
