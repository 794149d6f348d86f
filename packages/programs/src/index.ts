export * from "./account.ts";
export * from "./cluster.ts";
export * from "./find.ts";
export * from "./install.ts";
export * from "./lock.ts";
export * from "./tether.ts";
