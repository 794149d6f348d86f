export { retireResultSql } from "./database/result-table.ts";
export * from "./definition.ts";
export { ViewSqlError } from "./errors.ts";
export { feedStreams, inDependencyOrder } from "./feeds.ts";
export { locateViews, prepareViews, type ViewsLocation } from "./location.ts";
export { inputTableName, resultTable } from "./names.ts";
export * from "./source/index.ts";
export { ViewsDatabase } from "./views-database.ts";
