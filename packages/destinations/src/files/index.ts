export { replaceFile } from "./durable.ts";
export { type FileLock, lockFile } from "./lock.ts";
