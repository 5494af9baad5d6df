"""Files of questions. `parser.PartParser.parse` shows a row's whole way from a record to a Decision."""
