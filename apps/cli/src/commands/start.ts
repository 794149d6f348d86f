import { RowtideError } from "@rowtide/core";
import { readEnvironment } from "../environment.ts";
import { listen } from "../front-door.ts";
import { claimHome, makeFolders, secretKeyOf } from "../home.ts";
import type { Lifetime } from "../lifetime.ts";
import { openPlatformFor, platformConfig } from "../platform.ts";
import { runPrivateCluster } from "../private-cluster.ts";
import { runWorkerProcess } from "../worker-process.ts";

/** Everything on one machine: the store, the web app with the API, and a worker. */
export async function start(lifetime: Lifetime, options: { demo?: boolean }): Promise<void> {
  const environment = readEnvironment();
  if (options.demo && environment.databaseUrl) {
    throw new RowtideError(
      "BAD_ENVIRONMENT",
      "The demo lives in the private cluster, and DATABASE_URL turns that off.",
      {
        hint: "Unset DATABASE_URL to see the demo.",
      },
    );
  }
  makeFolders(environment);
  await claimHome(environment.home, lifetime);
  const door = await listen(environment, lifetime);
  const secretKey = secretKeyOf(environment);
  const databaseUrl = environment.databaseUrl ?? (await runPrivateCluster(environment.home, lifetime));
  const config = platformConfig(environment, databaseUrl, secretKey);
  const opening = openPlatformFor(lifetime, config);
  const [platform] = await Promise.all([opening, runWorkerProcess(environment, config, lifetime)]);
  if (options.demo) {
    await platform.startDemo();
    console.log(`The demo shop is changing, and syncs to DuckDB under ${environment.localRoot}`);
  }
  await door.open(platform);
  await lifetime.untilStopped();
}
