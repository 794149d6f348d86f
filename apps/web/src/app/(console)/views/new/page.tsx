import type { ReactNode } from "react";
import { NewViewPage } from "../../../../views/edit-pages.tsx";

export const metadata = { title: "New view" };

export default function Page(): ReactNode {
  return <NewViewPage />;
}
