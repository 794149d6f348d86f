export type { PlatformConfig } from "./config.ts";
export { openPlatform, type Platform } from "./platform.ts";
export { migrate } from "./store/migrate.ts";
