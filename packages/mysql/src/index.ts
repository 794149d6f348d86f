export { Connection, type ResponseReader, type Row } from "./connection.ts";
export { connectionLost, Errno, errnoOf, isDenial } from "./errors.ts";
export { identityOf } from "./identity.ts";
export { quoteName, quoteTable } from "./names.ts";
export * from "./rows.ts";
export { type ServerSettings, serverShape, withLegacySsl } from "./settings.ts";
export { tlsWarnings } from "./tls.ts";
