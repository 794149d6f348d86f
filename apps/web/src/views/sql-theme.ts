import { HighlightStyle, syntaxHighlighting } from "@codemirror/language";
import type { Extension } from "@codemirror/state";
import { EditorView } from "@codemirror/view";
import { tags } from "@lezer/highlight";

/** The app's own colours, which follow its theme. */
const colour = (name: string): string => `var(--color-${name})`;

export const SQL_THEME: Extension = [
  syntaxHighlighting(
    HighlightStyle.define([
      { tag: [tags.keyword, tags.typeName], color: colour("accent") },
      { tag: tags.string, color: colour("good") },
      { tag: tags.special(tags.string), color: colour("ink") },
      { tag: [tags.number, tags.bool, tags.null], color: colour("warn") },
      { tag: tags.comment, color: colour("muted"), fontStyle: "italic" },
    ]),
  ),
  EditorView.theme({
    "&": { maxHeight: "32rem", fontSize: "0.8125rem" },
    "&.cm-focused": { outline: "none" },
    ".cm-scroller": { fontFamily: "var(--font-mono)", lineHeight: "1.6" },
    ".cm-content": { minHeight: "14rem", padding: "0.5rem 0", caretColor: `${colour("ink")} !important` },
    // Typing over a selection makes Chromium copy a keyword's colour to the whole line.
    ".cm-line": { color: "inherit !important" },
    ".cm-gutters": { background: "none", border: "none !important", color: colour("muted"), paddingLeft: "0.375rem" },
    ".cm-placeholder": { color: colour("muted") },
    ".cm-lintRange-error": {
      background: `${colour("bad-wash")} !important`,
      textDecoration: `underline wavy ${colour("bad")}`,
      textUnderlineOffset: "3px",
    },
    ".cm-lintPoint-error:after": { borderBottomColor: colour("bad") },
    ".cm-diagnostic-error": { borderLeft: "none", maxWidth: "28rem" },
    ".cm-tooltip": {
      overflow: "hidden",
      border: `1px solid ${colour("edge")}`,
      borderRadius: "0.5rem",
      background: colour("surface"),
      boxShadow: "0 8px 24px #0002",
    },
    ".cm-tooltip.cm-tooltip-autocomplete > ul": { fontFamily: "var(--font-mono)", maxHeight: "14rem" },
    ".cm-tooltip.cm-tooltip-autocomplete > ul > li": { display: "flex", gap: "1.5rem", padding: "0.25rem 0.625rem" },
    ".cm-tooltip.cm-tooltip-autocomplete > ul > li[aria-selected]": { background: colour("sunken"), color: "inherit" },
    ".cm-completionMatchedText": { textDecoration: "none", color: colour("accent") },
    ".cm-completionDetail": { marginLeft: "auto", fontStyle: "normal", color: colour("muted") },
  }),
];
