import type { PropsWithChildren, ReactNode } from "react";
import { Actions } from "./layout.tsx";

/** The actions of a long page, which stay in sight. What gets the focus is scrolled clear of them. */
export function ActionBar({ notice, children }: PropsWithChildren<{ readonly notice?: ReactNode }>): ReactNode {
  return (
    <div className="sticky bottom-0 z-10 -mx-1 space-y-3 border-t bg-canvas px-1 py-3 [html:has(&)]:scroll-pb-20">
      {notice}
      <Actions>{children}</Actions>
    </div>
  );
}
