import { createLucideIcon, Layers, type LucideIcon, Plug } from "lucide-react";

/** A tinted outline with lines on it, in a box of 24 by 24. */
function drawing(colours: string, outline: string, lines: string): LucideIcon {
  return createLucideIcon("connector", [
    ["path", { key: "outline", d: outline, className: `fill-current/15 ${colours}` }],
    ["path", { key: "lines", d: lines, className: colours }],
  ]);
}

const DRUM = "M4 6c0-4.7 16-4.7 16 0v12c0 4.7-16 4.7-16 0z";
const LID = "M4 6c0 4 16 4 16 0";
const TILE = "M6 3h12a3 3 0 0 1 3 3v12a3 3 0 0 1-3 3H6a3 3 0 0 1-3-3V6a3 3 0 0 1 3-3z";

const ICONS: Readonly<Record<string, LucideIcon>> = {
  postgres: drawing("text-blue", DRUM, `${LID}M4 12c0 4 16 4 16 0`),
  mysql: drawing("text-warn", DRUM, `${LID}M4 15q2.7-2.5 5.3 0t5.4 0t5.3 0`),
  db2: drawing("text-good", DRUM, `${LID}M10 13v4M14 13v4`),
  duckdb: drawing("text-warn", TILE, "M8 16v-3M12 16V8M16 16v-5"),
  kafka: drawing("text-violet", "M2 6h14l6 6-6 6H2z", "M7 6v12M12 6v12"),
  webhook: drawing("text-pink", "M21 3l-6 18-4-8-8-4z", "M21 3 11 13"),
  "local-json": drawing("text-good", "M6 2h9l5 5v13a2 2 0 0 1-2 2H6a2 2 0 0 1-2-2V4a2 2 0 0 1 2-2z", "M8 12h8M8 17h5"),
  view: Layers,
};

/** A connector without a drawing of its own, such as an installed one, gets a plug. */
export function iconOf(type: string): LucideIcon {
  return ICONS[type] ?? Plug;
}
