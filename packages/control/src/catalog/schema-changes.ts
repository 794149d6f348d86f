import { shortHash, tableId } from "@rowtide/core";
import type { SchemaChange } from "@rowtide/engine";
import type { SchemaChange as ListedChange } from "../api-types.ts";
import { asJson, type ConnectionRow, Prisma, type Transaction } from "../store/store.ts";
import { rememberTables } from "./known-tables.ts";

export interface ReportedChange extends SchemaChange {
  /** What the user must do before Rowtide can follow it. */
  readonly hint?: string;
}

/** What a connection was paused for. */
export interface Review {
  readonly changes: readonly SchemaChange[];
  /** The engine's names for the layouts that resuming approves. */
  readonly layouts: readonly string[];
}

/** A job, or without one the connection's continuous sync. */
export interface Reporter {
  readonly connectionId: string;
  readonly jobId: number | null;
}

export function reviewOf(connection: Pick<ConnectionRow, "review">): Review | null {
  return connection.review as Review | null;
}

export function approvedLayoutsOf(connection: Pick<ConnectionRow, "approvedLayouts">): string[] {
  return connection.approvedLayouts as string[];
}

function identityOf(change: SchemaChange): string {
  return JSON.stringify([tableId(change), change.kind, change.message]);
}

/** Until a sync succeeds, every attempt may find the same change again. After that, it is another change. */
export async function storeChanges(
  tx: Transaction,
  { jobId, connectionId }: Reporter,
  changes: readonly ReportedChange[],
): Promise<void> {
  if (changes.length === 0) return;
  const lastSuccess = await tx.job.findFirst({
    where: { connectionId, id: { lt: jobId ?? undefined }, status: "succeeded", type: { in: ["sync", "refresh"] } },
    orderBy: { id: "desc" },
    select: { id: true },
  });
  const { changeRound } = await tx.connection.findUniqueOrThrow({
    where: { id: connectionId },
    select: { changeRound: true },
  });
  await tx.schemaChange.createMany({
    data: changes.map((change) => {
      const { namespace, name, kind, message, hint } = change;
      const digest = shortHash(`${lastSuccess?.id} ${changeRound} ${identityOf(change)}`, 32);
      return { connectionId, jobId, namespace, name, kind, message, hint, digest };
    }),
    skipDuplicates: true,
  });
  // A stream's table under another name is not a new table.
  const newNames = changes.flatMap(({ renamedTo }) => renamedTo ?? []);
  await rememberTables(tx, connectionId, newNames, "settled");
}

/** A continuous sync has committed what it reported, so a change that reads the same is another from now on. */
export async function settleChanges(tx: Transaction, id: string): Promise<void> {
  await tx.connection.updateMany({ where: { id }, data: { changeRound: { increment: 1 } } });
}

/** The caller holds the connection's lock. */
export async function pauseForReview(tx: Transaction, reporter: Reporter, found: Review): Promise<void> {
  const where = { id: reporter.connectionId };
  const newTables = found.changes.filter(({ kind }) => kind === "table_added");
  await storeChanges(tx, reporter, found.changes);
  await rememberTables(tx, reporter.connectionId, newTables, "settled");

  const connection = await tx.connection.findUniqueOrThrow({ where });
  const approved = approvedLayoutsOf(connection);
  // While the job ran, the user may have approved these very changes, or chosen another policy.
  const isApproved = newTables.length === 0 && found.layouts.every((layout) => approved.includes(layout));
  if (isApproved || connection.schemaBehavior !== "disable_connection") return;
  // A job that was already waiting adds to the review that paused the connection.
  const { changes = [], layouts = [] } = reviewOf(connection) ?? {};
  const review: Review = {
    changes: [...new Map([...changes, ...found.changes].map((change) => [identityOf(change), change])).values()],
    layouts: [...new Set([...layouts, ...found.layouts])],
  };
  await tx.connection.update({
    where,
    data: { status: "inactive", nextRunAt: null, nextVerificationAt: null, review: asJson(review) },
  });
}

/** What resuming changes in a connection. Only now may a job have the layouts, so none approves by accident. */
export function approvalOf(
  connection: ConnectionRow,
): Pick<Prisma.ConnectionUpdateInput, "review" | "approvedLayouts"> {
  const review = reviewOf(connection);
  if (!review) return {};
  return { review: Prisma.DbNull, approvedLayouts: [...approvedLayoutsOf(connection), ...review.layouts] };
}

/** An approval is spent once it is applied: a table that comes back to the same layout is reviewed again. */
export async function spendApprovals(tx: Transaction, id: string, applied: readonly string[]): Promise<void> {
  const connection = await tx.connection.findUniqueOrThrow({ where: { id }, select: { approvedLayouts: true } });
  const approvedLayouts = approvedLayoutsOf(connection).filter((layout) => !applied.includes(layout));
  await tx.connection.update({ where: { id }, data: { approvedLayouts }, select: { id: true } });
}

export function describeChange(row: Prisma.SchemaChangeModel): ListedChange {
  const { id, jobId, createdAt, namespace, name, kind, message, hint } = row;
  return {
    id: Number(id),
    jobId: jobId ?? undefined,
    createdAt: createdAt.toISOString(),
    namespace,
    name,
    kind: kind as ListedChange["kind"],
    message,
    hint: hint ?? undefined,
  };
}
