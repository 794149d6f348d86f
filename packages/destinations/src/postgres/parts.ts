export { nameList } from "../sql/table-statements.ts";
export { enforceLimits } from "../values/limits.ts";
export { encodeCopyText } from "./copy-text.ts";
export { postgresDialect } from "./dialect.ts";
export { destinationWriting } from "./index.ts";
export { WideWriter } from "./wide-writer.ts";
