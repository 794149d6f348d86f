import { existsSync, rmSync } from "node:fs";
import { join, resolve } from "node:path";
import { backUpStore, type Platform, restoreStore } from "@rowtide/control";
import { RowtideError } from "@rowtide/core";
import { type Environment, readEnvironment } from "../environment.ts";
import { setupLink } from "../front-door.ts";
import { backupFolderOf, claimHome, makeFolders, secretKeyOf, tryClaimHome } from "../home.ts";
import type { Lifetime } from "../lifetime.ts";
import { openPlatformFor, platformConfig } from "../platform.ts";
import { clusterFolder, privateClusterUrl, runPrivateCluster } from "../private-cluster.ts";

/** The store's URL. Unless a running Rowtide has the private cluster, it is started for this command alone. */
async function reachStore({ home, databaseUrl }: Environment, lifetime: Lifetime): Promise<string> {
  if (databaseUrl) return databaseUrl;
  if (!existsSync(clusterFolder(home))) {
    throw new RowtideError("NO_STORE", `Rowtide has never been started in ${home}.`, {
      hint: "Run this as the same user, and with the same ROWTIDE_HOME or DATABASE_URL, as `rowtide start`.",
    });
  }
  return tryClaimHome(home, lifetime) ? runPrivateCluster(home, lifetime) : privateClusterUrl(home);
}

async function openStore(environment: Environment, lifetime: Lifetime): Promise<Platform> {
  const config = platformConfig(environment, await reachStore(environment, lifetime), secretKeyOf(environment));
  return openPlatformFor(lifetime, { ...config, demoDatabaseUrl: undefined, log: undefined });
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

/** A command that is stopped ends with 0, as suits a server. A script must not take half of this work for the whole. */
async function failingUnlessDone(work: () => Promise<void>): Promise<void> {
  process.exitCode = 1;
  await work();
  process.exitCode = 0;
}

export async function backUp(lifetime: Lifetime, given?: string): Promise<void> {
  const environment = readEnvironment();
  const stamp = new Date().toISOString().replace(/[-:]|\.\d+/g, "");
  const file = given ? resolve(given) : join(backupFolderOf(environment.home), `store-${stamp}.sql`);
  await failingUnlessDone(async () => backUpStore(await reachStore(environment, lifetime), file));
  console.log(
    `The store is backed up to ${file}\nKeep the secret key too: the saved settings cannot be read without it.`,
  );
}

export async function restore(lifetime: Lifetime, given: string): Promise<void> {
  const environment = readEnvironment();
  const { home, databaseUrl } = environment;
  const file = resolve(given);
  await failingUnlessDone(async () => {
    if (databaseUrl) return restoreStore(databaseUrl, file);
    makeFolders(environment);
    await claimHome(home, lifetime);
    // An empty cluster that a wrong file left behind would make the next start ask for a key that never was.
    let isLeftover = !existsSync(clusterFolder(home));
    lifetime.defer(() => isLeftover && rmSync(clusterFolder(home), { recursive: true, force: true }));
    await restoreStore(await runPrivateCluster(home, lifetime), file);
    isLeftover = false;
  });
  console.log(`The store is restored from ${file}\nStart Rowtide with the secret key that it had then.`);
}
