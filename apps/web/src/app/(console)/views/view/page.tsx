export { ViewPage as default } from "../../../../views/view-page.tsx";
