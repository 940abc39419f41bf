import { DIRECTORY, MAS_FILE } from './support.ts'
import { killCopies, killPrunes } from './upkeep.ts'

killPrunes(DIRECTORY)
killPrunes(MAS_FILE)
killCopies(DIRECTORY, DIRECTORY)
killCopies(DIRECTORY, MAS_FILE)
killCopies(MAS_FILE, DIRECTORY)
