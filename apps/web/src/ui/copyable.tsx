import { Check, Copy } from "lucide-react";
import { type ReactNode, useRef, useState } from "react";
import { Button } from "./button.tsx";

export function Copyable({ text, label }: { readonly text: string; readonly label: string }): ReactNode {
  const code = useRef<HTMLPreElement>(null);
  const [copied, setCopied] = useState(false);
  const copy = (): void => {
    getSelection()?.selectAllChildren(code.current!);
    // Unlike navigator.clipboard, this also works where Rowtide is reached over plain HTTP.
    setCopied(document.execCommand("copy"));
  };
  return (
    <div className="flex items-start rounded-lg border bg-sunken">
      <pre ref={code} className="min-w-0 flex-1 px-3 py-2 text-xs/5 whitespace-pre-wrap wrap-anywhere">
        {text}
      </pre>
      <Button
        variant="quiet"
        icon={copied ? Check : Copy}
        aria-label={`${copied ? "Copied" : "Copy"} ${label}`}
        onClick={copy}
        onBlur={() => setCopied(false)}
      />
    </div>
  );
}
