import { leaveCollectingToHost } from "@rowtide/core";

export { RowtideError } from "@rowtide/core";
export { changes } from "./changes.ts";
export { release } from "./release.ts";
export { sync } from "./sync.ts";

leaveCollectingToHost();
