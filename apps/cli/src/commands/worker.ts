import { setFlagsFromString } from "node:v8";
import { withBaselineWasm } from "@rowtide/core";
import { startWorker } from "@rowtide/worker";
import { readEnvironment } from "../environment.ts";
import { makeFolders, secretKeyOf } from "../home.ts";
import type { Lifetime } from "../lifetime.ts";
import { outsideDatabaseUrl, platformConfig } from "../platform.ts";
import { WORKER_READY } from "../worker-process.ts";

export async function worker(lifetime: Lifetime): Promise<void> {
  // Batches count against the small heap's limit, so V8 would run many full collections a second during a sync.
  setFlagsFromString("--heap-growing-percent=150");
  // Rows make no objects, so a larger space for young ones would only take 24 MB more.
  setFlagsFromString("--semi-space-growth-factor=1");
  const environment = readEnvironment();
  const databaseUrl = outsideDatabaseUrl(environment);
  makeFolders(environment);
  const running = await withBaselineWasm(() =>
    startWorker(platformConfig(environment, databaseUrl, secretKeyOf(environment))),
  );
  lifetime.defer(() => running.close());
  console.log(WORKER_READY);
  await lifetime.untilStopped();
}
