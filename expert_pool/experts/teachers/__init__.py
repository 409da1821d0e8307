"""Labels as people give them: `expert` applies each teacher's to their own mail, and `disputes` holds back
from everyone else those that the model surely contradicts."""
