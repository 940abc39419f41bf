// Moves the program's clock, which then runs on as usual. Timers and `performance.now()` are not dates.
import { REAL_DATE, RealDate } from './real-date.ts'

export function shiftClock(offsetMs: number): void {
  if (globalThis.Date !== RealDate) return
  const now = (): number => RealDate.now() + offsetMs
  // Not a subclass: dates that Node makes, such as a file's times, must still be instances of `Date`.
  function Shifted(...args: unknown[]): unknown {
    if (!new.target) return new RealDate(now()).toString()
    return Reflect.construct(RealDate, args.length > 0 ? args : [now()], new.target)
  }
  Object.defineProperties(Shifted, Object.getOwnPropertyDescriptors(RealDate))
  RealDate.prototype.constructor = Object.assign(Shifted, { now, [REAL_DATE]: RealDate })
  globalThis.Date = Shifted as unknown as DateConstructor

  // Given no date, these read the clock by themselves.
  const formats = Intl.DateTimeFormat.prototype
  const { format, formatToParts } = Object.getOwnPropertyDescriptors(formats)
  Object.defineProperty(formats, 'format', {
    get(this: Intl.DateTimeFormat) {
      const bound = format.get?.call(this) as Intl.DateTimeFormat['format']
      return (date: Date | number = now()) => bound(date)
    },
  })
  formats.formatToParts = function (date = now()) {
    return formatToParts.value?.call(this, date) as Intl.DateTimeFormatPart[]
  }
}
