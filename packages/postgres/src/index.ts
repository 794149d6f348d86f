export { BINARY_COPY_HEADER, BINARY_COPY_TRAILER } from "./binary-copy.ts";
export { CHECK_OPTIONS, type ConnectOptions, PostgresConnection, withConnection } from "./connection.ts";
export * from "./copy-rows.ts";
export { sqlState } from "./errors.ts";
export { signedIn } from "./findings.ts";
export { identityOf } from "./identity.ts";
export { MAX_NAME_BYTES, SYSTEM_COLUMNS } from "./names.ts";
export { type ServerSettings, serverShape, withLegacySsl } from "./settings.ts";
export { serverAt } from "./url.ts";
