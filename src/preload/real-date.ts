export const REAL_DATE = Symbol.for('llm-reprise.Date')

/** The build puts this in place of `Date` in our own code: claims and entries need the true time under `--clock`. */
export const RealDate = (globalThis.Date as { [REAL_DATE]?: DateConstructor })[REAL_DATE] ?? globalThis.Date
