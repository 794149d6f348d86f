import { closeSync, openSync } from "node:fs";
import { errorCode } from "@rowtide/core";
import { flockSync } from "fs-ext-extra-prebuilt";

/** Opens and locks a file or folder, unless another process holds it. Closing the descriptor, or dying, frees it. */
export function tryLock(path: string, flags: "r" | "a"): number | undefined {
  const descriptor = openSync(path, flags, 0o600);
  try {
    flockSync(descriptor, "exnb");
    return descriptor;
  } catch (error) {
    closeSync(descriptor);
    if (errorCode(error) === "EAGAIN" || errorCode(error) === "EWOULDBLOCK") return undefined;
    throw error;
  }
}
