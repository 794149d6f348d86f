import type { CheckResult, Finding } from "@rowtide/control/api-types";

/** More findings of one kind than this, as of each table without a key, share a line. */
const MOST_ALIKE = 3;

export interface Line extends Finding {
  /** It has passed for the first time, after a check that had something to mend. */
  readonly isNewlyMet: boolean;
  /** The messages of the findings that it stands for too. Its SQL mends them all. */
  readonly alike: readonly string[];
}

function rankOf({ status, isNewlyMet }: Line): number {
  return ["failed", "newly met", "warning", "passed"].indexOf(isNewlyMet ? "newly met" : status);
}

/** A checklist's lines, the most pressing first. */
export function linesOf({ findings }: CheckResult, previous: CheckResult | undefined): Line[] {
  const metBefore = new Set(previous?.findings.filter(({ status }) => status === "passed").map(({ code }) => code));
  // A check that could not sign in has said nothing of the requirements.
  const hadConcerns = metBefore.size > 0 && previous!.findings.some(({ status }) => status !== "passed");
  const kinds = new Map<string, Finding[]>();
  for (const finding of findings) {
    const kind = finding.status + finding.code;
    if (!kinds.has(kind)) kinds.set(kind, []);
    kinds.get(kind)!.push(finding);
  }
  const toLine = ([first, ...others]: Finding[]): Line => ({
    ...first!,
    sql: [...new Set([first!, ...others].flatMap(({ sql }) => sql ?? []))].join("\n"),
    isNewlyMet: hadConcerns && first!.status === "passed" && !metBefore.has(first!.code),
    alike: others.map(({ message }) => message),
  });
  return [...kinds.values()]
    .flatMap((kind) => (kind.length > MOST_ALIKE ? toLine(kind) : kind.map((finding) => toLine([finding]))))
    .sort((a, b) => rankOf(a) - rankOf(b));
}
