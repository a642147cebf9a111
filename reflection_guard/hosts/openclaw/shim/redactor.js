// Takes secrets out of text, by the forms in secrets.json. Compiling them all is slow, and most text hints at none.

/** @typedef {{pattern: string, ignoreCase: boolean, parts?: string[], words?: string[], runs?: number[]}} Form */

export class Redactor {
  /** @param {Form[]} forms */
  constructor(forms) {
    this.forms = forms.map((form) => ({ ...form, regex: new RegExp(form.pattern, form.ignoreCase ? "gi" : "g") }));
  }

  /** @param {string} text */
  redact(text) {
    const lower = text.toLowerCase();
    const plain = lower.replaceAll("\\n", " ");
    const words = new Set(plain.match(/[a-z0-9]+/g));
    const longest = Math.max(0, ...(plain.match(/[\w-]+/g) ?? []).map((run) => run.length));
    return this.forms
      .filter(
        (form) =>
          form.parts?.some((part) => lower.includes(part)) ||
          form.words?.some((word) => words.has(word)) ||
          form.runs?.some((length) => longest >= length),
      )
      .reduce((rest, form) => rest.replace(form.regex, "$1[REDACTED]"), text);
  }
}
