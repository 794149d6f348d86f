import { existsSync } from "node:fs";
import type { Platform } from "@rowtide/control";
import { RowtideError } from "@rowtide/core";
import { type Environment, readEnvironment } from "../environment.ts";
import { setupLink } from "../front-door.ts";
import { secretKeyOf, tryClaimHome } from "../home.ts";
import type { Lifetime } from "../lifetime.ts";
import { openPlatformFor, platformConfig } from "../platform.ts";
import { clusterFolder, privateClusterUrl, runPrivateCluster } from "../private-cluster.ts";

/** The private cluster of a running Rowtide, or else the same cluster started for this command alone. */
async function joinPrivateCluster(home: string, lifetime: Lifetime): Promise<string> {
  if (!existsSync(clusterFolder(home))) {
    throw new RowtideError("NO_STORE", `Rowtide has never been started in ${home}.`, {
      hint: "Run this as the same user, and with the same ROWTIDE_HOME or DATABASE_URL, as `rowtide start`.",
    });
  }
  return tryClaimHome(home, lifetime) ? runPrivateCluster(home, lifetime) : privateClusterUrl(home);
}

async function openStore(environment: Environment, lifetime: Lifetime): Promise<Platform> {
  const databaseUrl = environment.databaseUrl ?? (await joinPrivateCluster(environment.home, lifetime));
  const config = platformConfig(environment, databaseUrl, secretKeyOf(environment));
  return openPlatformFor(lifetime, { ...config, demoDatabaseUrl: undefined });
}

export async function resetPassword(lifetime: Lifetime): Promise<void> {
  const environment = readEnvironment();
  const token = await (await openStore(environment, lifetime)).resetAdmin();
  console.log(`Set a new admin password with this one-time link:\n\n  ${setupLink(environment, token)}\n`);
}

export async function createApplication(lifetime: Lifetime, name: string): Promise<void> {
  const platform = await openStore(readEnvironment(), lifetime);
  console.log(JSON.stringify(await platform.createApplication(name), null, 2));
}
