export { ConnectionWizard as default } from "../../../../wizard/wizard.tsx";
