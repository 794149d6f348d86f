import {
  acceptCompletion,
  autocompletion,
  closeBrackets,
  closeBracketsKeymap,
  moveCompletionSelection,
} from "@codemirror/autocomplete";
import { defaultKeymap, history, historyKeymap } from "@codemirror/commands";
import { PostgreSQL } from "@codemirror/lang-sql";
import { type Diagnostic, setDiagnostics } from "@codemirror/lint";
import { Compartment, type EditorState, type Extension } from "@codemirror/state";
import { EditorView, keymap, lineNumbers, placeholder } from "@codemirror/view";
import {
  type ReactNode,
  type Ref,
  useEffect,
  useEffectEvent,
  useImperativeHandle,
  useLayoutEffect,
  useRef,
  useState,
} from "react";
import type { ControlProps } from "../ui/form.tsx";
import { completionsFor, type Known } from "./sql-completion.ts";
import { SQL_THEME } from "./sql-theme.ts";

const EXAMPLE = "SELECT o.id, u.email\nFROM orders o\nJOIN users u ON u.id = o.user_id";
const ATTRIBUTES = new Compartment();

export interface SqlEditorHandle {
  insert(text: string): void;
  goTo(position: number): void;
}

interface SqlEditorProps extends ControlProps, Known {
  readonly editor: Ref<SqlEditorHandle>;
  /** Read when the editor opens. From then on it holds the text. */
  readonly sql: string;
  readonly faultAt: number | undefined;
  readonly fault: string | undefined;
  readonly onChange: (sql: string) => void;
  readonly onPreview: () => void;
}

/** Marks the name that starts at the position, or else one character. */
function diagnosticAt(state: EditorState, position: number, message: string): Diagnostic {
  const from = Math.min(position, state.doc.length);
  const [marked] = /^(?:(?:"[^"\n]*"|[\p{L}\w]+|\.)+|.?)/u.exec(state.sliceDoc(from))!;
  return { from, to: from + marked.length, severity: "error", message };
}

/** Nothing is selected when the list opens, so that Enter after an alias starts a line. Tab takes the first. */
function acceptFirst(view: EditorView): boolean {
  return acceptCompletion(view) || (moveCompletionSelection(true)(view) && acceptCompletion(view));
}

export default function SqlEditor(props: SqlEditorProps): ReactNode {
  const { editor, id, fault, faultAt, "aria-invalid": isInvalid, "aria-describedby": about } = props;
  const frame = useRef<HTMLDivElement>(null);
  const [view, setView] = useState<EditorView>();
  const latest = useEffectEvent(() => props);

  useEffect(() => {
    const preview = (): boolean => {
      latest().onPreview();
      return true;
    };
    const extensions: Extension = [
      SQL_THEME,
      PostgreSQL.language,
      ATTRIBUTES.of([]),
      lineNumbers(),
      history(),
      closeBrackets(),
      placeholder(EXAMPLE),
      EditorView.lineWrapping,
      autocompletion({
        icons: false,
        selectOnOpen: false,
        interactionDelay: 0,
        override: completionsFor(latest),
      }),
      keymap.of([
        { key: "Tab", run: acceptFirst },
        { key: "Mod-Enter", run: preview },
        ...closeBracketsKeymap,
        ...defaultKeymap,
        ...historyKeymap,
      ]),
      EditorView.updateListener.of(({ docChanged, state }) => docChanged && latest().onChange(state.doc.toString())),
    ];
    const opened = new EditorView({ parent: frame.current!, doc: latest().sql, extensions });
    setView(opened);
    return () => opened.destroy();
  }, []);

  // The form looks for its invalid fields before the page is painted.
  useLayoutEffect(() => {
    const attributes = { id, "aria-label": "SQL", "aria-invalid": `${isInvalid}`, "aria-describedby": about };
    view?.dispatch({ effects: ATTRIBUTES.reconfigure(EditorView.contentAttributes.of(attributes)) });
  }, [view, id, isInvalid, about]);

  useEffect(() => {
    if (!view) return;
    const marks = fault && faultAt !== undefined ? [diagnosticAt(view.state, faultAt, fault)] : [];
    view.dispatch(setDiagnostics(view.state, marks));
  }, [view, fault, faultAt]);

  useImperativeHandle(editor, () => ({
    insert(text) {
      if (!view) return;
      const { from } = view.state.selection.main;
      const gap = /[\w"]/.test(view.state.sliceDoc(Math.max(from - 1, 0), from)) ? " " : "";
      view.dispatch(view.state.replaceSelection(gap + text));
      view.focus();
    },
    goTo(position) {
      view?.dispatch({ selection: { anchor: Math.min(position, view.state.doc.length) }, scrollIntoView: true });
      view?.focus();
    },
  }));

  return (
    <div
      ref={frame}
      className={`control min-h-56 p-0 -outline-offset-1 focus-within:outline-2 ${isInvalid ? "border-bad outline-bad" : ""}`}
    />
  );
}
