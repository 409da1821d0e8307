"""English function words, which only the paper's preset drops."""

STOP_WORDS = """
a about above across after afterwards again against all almost alone along already also although always
am among amongst an and another any anyhow anyone anything anyway anywhere are around as at
be became because become becomes becoming been before behind being below beside besides between beyond
both but by can cannot could did do does doing done down due during each eight either eleven else
elsewhere enough etc even ever every everyone everything everywhere except few fifteen fifty first five
for former formerly forty four from further get give go had has have having he hence her here hers
herself him himself his how however hundred i if in indeed into is it its itself just last latter least
less made many may me meanwhile might more moreover most mostly much must my myself namely neither never
nevertheless next nine no nobody none nor not nothing now nowhere of off often on once one only onto or
other others otherwise our ours ourselves out over own per perhaps please put rather s same see seem seemed
seeming seems several shall she should since six sixty so some somehow someone something sometimes
somewhere still such t take ten than that the their theirs them themselves then there thereafter thereby
therefore these they third this those though three through throughout thus to together too toward
towards twelve twenty two under unless until up upon us very via was we well were what whatever when
whenever where whereas whereby wherever whether which while who whoever whole whom whose why will with
within without would yet you your yours yourself yourselves
"""
