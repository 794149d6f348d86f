import type { TableName } from "@rowtide/core";
import mysql from "mysql2";

export function quoteName(name: string): string {
  return mysql.escapeId(name, true);
}

export function quoteTable({ namespace, name }: TableName): string {
  return `${quoteName(namespace)}.${quoteName(name)}`;
}
