// Kinds of text that vary between attempts. They only ever explain a miss: no key ignores them.

const MONTH =
  '(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)(?:uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?'
const DAY = '\\d{1,2}(?:st|nd|rd|th)?'
const TIME = '\\d{1,2}:\\d\\d(?::\\d\\d(?:[.,]\\d{1,9})?)?(?: ?[APap][Mm]|Z|[+-]\\d\\d:?\\d\\d)?'

function anyOf(...alternatives: string[]): RegExp {
  return new RegExp(`\\b(?:${alternatives.join('|')})\\b`, 'g')
}

export const DATE = anyOf(
  `\\d{4}[-/]\\d\\d[-/]\\d\\d(?:[T ]${TIME})?`,
  '\\d{1,2}/\\d{1,2}/\\d{2,4}',
  '\\d{1,2}\\.\\d{1,2}\\.\\d{4}',
  `${DAY} (?:of )?${MONTH}(?:,? \\d{4})?`,
  `${MONTH} {1,2}(?:\\d{4}|${DAY}(?:,? \\d{4})?)`,
  '(?:Mon|Tues|Wednes|Thurs|Fri|Satur|Sun)day|Mon|Tue|Wed|Thu|Fri|Sat|Sun',
  TIME,
  // Seconds or milliseconds since 1970.
  '1[5-9]\\d{8}(?:\\d{3})?(?:\\.\\d{1,9})?',
)

export const TIMING = anyOf('\\d{1,9}(?:\\.\\d{1,9})? ?(?:ns|us|µs|ms|s|secs?|(?:milli)?seconds?)')

export const RANDOM_ID = anyOf(
  '[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}',
  '0x[0-9a-fA-F]{6,16}',
  '(?=[a-f]{0,63}\\d)(?=\\d{0,63}[a-f])[0-9a-f]{6,64}',
  '(?=[A-Za-z_]{0,63}\\d)(?=[\\d_]{0,63}[A-Za-z])\\w{10,64}',
  '0\\.\\d{10,20}',
  '(?<=(?:localhost|127\\.0\\.0\\.1):|[Pp][Ii][Dd][ :=]{1,2}|[Pp]ort[ :=]{1,2})\\d{2,7}',
)

/** An absolute path, or one below an attempt value. */
export const PATH =
  /(?:\{\{reprise:(?:workspace|attempt|home|sessionRoot|temp)\}\}|(?<![\w/:.<}-])(?:[A-Za-z]:(?=[\\/])|(?=\/[\w.])))(?:[\\/]{1,2}[\w.@+~-]+)*/g
