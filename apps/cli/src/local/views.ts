// Loaded only for a file that has views, or has had some.
export { defineViews } from "./view-definitions.ts";
export { readingView, ViewRun } from "./view-run.ts";
export { nameViewSlots, ViewsHome } from "./views-home.ts";
