export { ReferencePage as default } from "../../../reference/reference-page.tsx";
