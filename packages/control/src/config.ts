export interface LogSettings {
  readonly format: "json" | "text";
  readonly level: "debug" | "info" | "warn" | "error";
}

export interface PlatformConfig {
  readonly databaseUrl: string;
  /** Without it, the queue lives in the store's database. */
  readonly redisUrl?: string;
  /** Encrypts the settings of sources and destinations. */
  readonly secretKey: string;
  /** A bearer token that works beside the stored ones. */
  readonly apiToken?: string;
  readonly localRoot: string;
  /** Where programs that speak the Airbyte protocol lie. */
  readonly connectorsFolder?: string;
  /** The database that views are kept in. Without it, one beside the store is made when it is first needed. */
  readonly viewsUrl?: string;
  /** Where the store is backed up before a migration. */
  readonly backupFolder: string;
  /** True on the private cluster, which no other machine can join: its local root is never refused. */
  readonly ownsLocalRoot?: boolean;
  /** A superuser's URL of a server on which the demo may create its database and role. */
  readonly demoDatabaseUrl?: string;
  readonly log?: LogSettings;
}
