"""From exchanges and rule files to lessons: the judges, the lessons, history and adoption."""
