/* What the lines of an append stream, a history or a consumer come to. Each function throws at a line out of turn. */

function outOfTurn(what, line, earlier) {
  return new Error(`${what}: ${JSON.stringify(line)} is out of turn after ${JSON.stringify(earlier)}.`);
}

const keyOf = ({ table, id }) => `${table} ${id}`;

/** The rows of one copy share their cursor, and no two changes do. */
export function markCopied(lines) {
  const counts = new Map();
  for (const { place } of lines) counts.set(place, (counts.get(place) ?? 0) + 1);
  return lines.map((line) => ({ ...line, isCopied: counts.get(line.place) > 1 }));
}

/**
 * `bulk` is copied while it changes. From wherever a row first shows, each of its versions must follow once, and a copy
 * must agree with them. A stream that `isPartial` got changes before its copy, and so deletes of rows that it lacked.
 */
export function replay(what, lines, { isPartial, copiesRepeat = false }) {
  const rows = new Map();
  const copied = new Set();
  for (const line of lines) {
    const earlier = rows.get(line.id);
    const follows = line.isCopied
      ? (copiesRepeat || !copied.has(line.id)) && (!earlier || line.n === earlier.n)
      : line.deleted
        ? earlier || isPartial
        : !earlier || line.n === earlier.n + 1;
    if (!follows) throw outOfTurn(what, line, earlier);
    if (line.isCopied) copied.add(line.id);
    if (line.deleted) rows.delete(line.id);
    else rows.set(line.id, line);
  }
  return [...rows.values()];
}

/**
 * Each version of a row ends where the next begins, or by a delete. Gives them without those that come of comparing
 * the history with a new copy after DDL, and so differ only in a column that the model leaves out.
 */
export function changedVersions(what, versions) {
  const latest = new Map();
  return versions.filter((version) => {
    const earlier = latest.get(keyOf(version));
    latest.set(keyOf(version), version);
    if (version.reversed) throw new Error(`${what}: ${JSON.stringify(version)} ends before it begins.`);
    if (!earlier || (earlier.deleted && earlier.ended !== null)) return true;
    const isRepeat = version.n === earlier.n && (version.table === "shapes" || version.table === "bulk");
    const skips = version.table === "bulk" && !isRepeat && version.n !== earlier.n + 1;
    if (earlier.ended !== version.began || skips) throw outOfTurn(what, version, earlier);
    return !isRepeat;
  });
}

/** Drops the events that are delivered again, each of which must be what it was the first time. */
export function firstDeliveries(what, lines) {
  const first = new Map();
  for (const line of lines) {
    const earlier = first.get(line.event) ?? line;
    if (["table", "id", "n", "place", "deleted"].some((field) => line[field] !== earlier[field])) {
      throw new Error(`${what}: ${JSON.stringify(earlier)} came again as ${JSON.stringify(line)}.`);
    }
    first.set(line.event, earlier);
  }
  return [...first.values()];
}

export function requireRisingCursors(what, lines, groupOf) {
  const latest = new Map();
  for (const line of lines) {
    const earlier = latest.get(groupOf(line));
    if (earlier && line.place <= earlier.place) throw outOfTurn(what, line, earlier);
    latest.set(groupOf(line), line);
  }
}

/** The rows of a consumer who takes each delivery as it comes, unless its key has had that cursor or a higher one. */
export function consume(lines) {
  const latest = new Map();
  for (const line of lines) if (!(latest.get(keyOf(line))?.place >= line.place)) latest.set(keyOf(line), line);
  return [...latest.values()].filter(({ deleted }) => !deleted);
}
