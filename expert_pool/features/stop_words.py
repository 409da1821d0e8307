"""What only the paper's preset drops: English function words and, as in its Figure 4, lone letters."""

STOP_WORDS = """
a about above across after afterwards again against all almost alone along already also although always am
among amongst an and another any anyhow anyone anything anyway anywhere are around as at b be became because
become becomes becoming been before behind being below beside besides between beyond both but by c can
cannot could d did do does doing done down due during e each eight either eleven else elsewhere enough etc
even ever every everyone everything everywhere except f few fifteen fifty first five for former formerly
forty four from further g get give go h had has have having he hence her here hers herself him himself his
how however hundred i if in indeed into is it its itself j just k l last latter least less m made many may
me meanwhile might more moreover most mostly much must my myself n namely neither never nevertheless next
nine no nobody none nor not nothing now nowhere o of off often on once one only onto or other others
otherwise our ours ourselves out over own p per perhaps please put q r rather s same see seem seemed seeming
seems several shall she should since six sixty so some somehow someone something sometimes somewhere still
such t take ten than that the their theirs them themselves then there thereafter thereby therefore these
they third this those though three through throughout thus to together too toward towards twelve twenty two
u under unless until up upon us v very via w was we well were what whatever when whenever where whereas
whereby wherever whether which while who whoever whole whom whose why will with within without would x y yet
you your yours yourself yourselves z
"""
