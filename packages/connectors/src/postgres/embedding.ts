// For sources that are a PostgreSQL source with tables of their own choosing.
export { describeTables as describePostgresTables, type TableFinder } from "./catalog.ts";
export { sourceOver as postgresSourceOver } from "./index.ts";
export { fingerprintOf as postgresFingerprintOf } from "./layout.ts";
