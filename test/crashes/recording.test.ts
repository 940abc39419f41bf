import { killRecorders } from './recording.ts'
import { DIRECTORY, MAS_FILE } from './support.ts'

killRecorders(DIRECTORY)
killRecorders(MAS_FILE)
