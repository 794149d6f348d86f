export * from "./browser.ts";
export * from "./database.ts";
export * from "./eventually.ts";
export * from "./mariadb.ts";
export * from "./postgres.ts";
export * from "./redis.ts";
export * from "./scratch.ts";
