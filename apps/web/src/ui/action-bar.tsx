import type { PropsWithChildren, ReactNode } from "react";
import { Actions } from "./layout.tsx";

/** The actions of a long page, which stay in sight. What gets the focus is scrolled clear of them. */
export function ActionBar({ children }: PropsWithChildren): ReactNode {
  return (
    <div className="sticky bottom-0 z-10 -mx-1 -mt-3 bg-canvas px-1 py-3 [html:has(&)]:scroll-pb-20">
      <Actions>{children}</Actions>
    </div>
  );
}
