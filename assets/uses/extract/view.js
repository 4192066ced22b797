// How a form is drawn in the player, and on an answer's card.
import { FormView } from "./form.js";
import { fieldsTable } from "./table.js";

export const layouts = { form: { View: FormView, answer: ({ fields }) => fieldsTable(fields) } };
