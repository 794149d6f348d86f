import { RowtideError } from "@rowtide/core";

/** A view's definition cannot be saved. */
export class ViewSqlError extends RowtideError {
  /** An index into the SQL string. It is 0 for a fault of the query as a whole. */
  readonly position: number;

  constructor(code: string, message: string, hint: string, position = 0) {
    super(code, message, { hint });
    this.position = position;
  }
}

export function invalidSql(message: string, position = 0, hint = "Correct the SQL. It is PostgreSQL's."): ViewSqlError {
  return new ViewSqlError("VIEW_SQL_INVALID", message, hint, position);
}

export function unsupportedSql(message: string, hint: string, position = 0): ViewSqlError {
  return new ViewSqlError("VIEW_SQL_UNSUPPORTED", message, hint, position);
}
