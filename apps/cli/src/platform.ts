import { join } from "node:path";
import { openPlatform, type Platform, type PlatformConfig } from "@rowtide/control";
import { RowtideError } from "@rowtide/core";
import type { Environment } from "./environment.ts";
import { backupFolderOf } from "./home.ts";
import type { Lifetime } from "./lifetime.ts";

/** `rowtide web` and `rowtide worker` are parts of a whole, and no part can own a private cluster. */
export function outsideDatabaseUrl(environment: Environment): string {
  if (environment.databaseUrl) return environment.databaseUrl;
  throw new RowtideError("BAD_ENVIRONMENT", "This command needs DATABASE_URL.", {
    hint: "Set it to the PostgreSQL database that web and workers share, or use `rowtide start`, which needs none.",
  });
}

export function platformConfig(environment: Environment, databaseUrl: string, secretKey: string): PlatformConfig {
  const { redisUrl, apiToken, localRoot, viewsUrl, log } = environment;
  const demoDatabaseUrl = environment.databaseUrl ? environment.demoDatabaseUrl : databaseUrl;
  const backupFolder = backupFolderOf(environment.home);
  const folders = { localRoot, backupFolder, connectorsFolder: join(environment.home, "connectors") };
  return { databaseUrl, secretKey, redisUrl, apiToken, viewsUrl, demoDatabaseUrl, log, ...folders };
}

/** Opens the platform, which first brings the store's schema up to date. */
export async function openPlatformFor(lifetime: Lifetime, config: PlatformConfig): Promise<Platform> {
  const platform = await openPlatform(config);
  lifetime.defer(() => platform.close());
  return platform;
}
