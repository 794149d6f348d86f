import { readEnvironment } from "../environment.ts";
import { listen } from "../front-door.ts";
import { makeFolders, secretKeyOf } from "../home.ts";
import type { Lifetime } from "../lifetime.ts";
import { openPlatformFor, outsideDatabaseUrl, platformConfig } from "../platform.ts";

export async function web(lifetime: Lifetime): Promise<void> {
  const environment = readEnvironment();
  const databaseUrl = outsideDatabaseUrl(environment);
  makeFolders(environment);
  const door = await listen(environment, lifetime);
  const config = platformConfig(environment, databaseUrl, secretKeyOf(environment));
  await door.open(await openPlatformFor(lifetime, config));
  await lifetime.untilStopped();
}
