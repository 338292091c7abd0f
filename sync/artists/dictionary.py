"""The music dictionary: the words that a music lover would use for an artist."""


def _listed(text: str) -> tuple[str, ...]:
    return tuple(" ".join(entry.split()) for entry in text.split(","))


GENRES = {
    "rock": _listed("""
        rock, rock and roll, rockabilly, hard rock, soft rock, alternative rock, indie rock,
        progressive rock, psychedelic rock, art rock, garage rock, glam rock, blues rock, pop rock,
        Southern rock, arena rock, classic rock, roots rock, heartland rock, surf rock, space rock,
        post-rock, math rock, noise rock, gothic rock, stoner rock, experimental rock, acid rock,
        Christian rock, pub rock, rap rock, funk rock, industrial rock, electronic rock, krautrock,
        grunge, post-grunge, Britpop, shoegaze, new wave, post-punk, power pop, jam band, slowcore,
        British Invasion, Merseybeat, Madchester, college rock, darkwave, no wave"""),
    "metal": _listed("""
        metal, heavy metal, thrash metal, death metal, black metal, doom metal, nu metal,
        power metal, speed metal, glam metal, progressive metal, alternative metal,
        groove metal, gothic metal, symphonic metal, folk metal, industrial metal, sludge metal,
        stoner metal, funk metal, rap metal, extreme metal, melodic death metal, Viking metal,
        post-metal, metalcore, deathcore, grindcore, mathcore, djent"""),
    "punk": _listed("""
        punk, punk rock, hardcore punk, pop-punk, skate punk, ska punk, horror punk, street punk,
        anarcho-punk, crust punk, Celtic punk, folk punk, garage punk, proto-punk, post-hardcore,
        melodic hardcore, emo, screamo, straight edge, riot grrrl, psychobilly, cowpunk"""),
    "pop": _listed("""
        pop, dance-pop, synth-pop, electropop, teen pop, indie pop, art pop, dream pop, Europop,
        baroque pop, chamber pop, jangle pop, sunshine pop, traditional pop, psychedelic pop,
        bubblegum, hyperpop, K-pop, J-pop, Cantopop, Mandopop, boy band, girl group, schlager,
        adult contemporary, easy listening, chanson, Eurodance, new romantic, sophisti-pop"""),
    "electronic": _listed("""
        electronic, electronica, EDM, dance music, techno, house,
        deep house, acid house, tech house, progressive house, electro house, Chicago house,
        Detroit techno, minimal techno, dub techno, trance, psytrance, progressive trance, electro,
        drum and bass, jungle, breakbeat, breakcore, big beat, dubstep, UK garage, footwork, IDM,
        ambient, dark ambient, downtempo, trip hop, chillout, chillwave, synthwave, vaporwave,
        glitch, industrial, EBM, gabber, hardstyle, rave, chiptune, new age, Italo disco"""),
    "hip hop": _listed("""
        hip hop, rap, gangsta rap, alternative hip hop, underground hip hop, jazz rap,
        East Coast hip hop, West Coast hip hop, Southern hip hop, hardcore hip hop, battle rap,
        instrumental hip hop, conscious hip hop, Christian hip hop, old-school hip hop, boom bap,
        G-funk, trap, drill, crunk, horrorcore, grime, hyphy, turntablism, emcee"""),
    "soul": _listed("""
        soul, R&B, contemporary R&B, neo soul, Northern soul, Southern soul,
        blue-eyed soul, psychedelic soul, Philadelphia soul, Motown, funk, P-funk, disco, doo-wop,
        new jack swing, quiet storm, gospel, go-go"""),
    "jazz": _listed("""
        jazz, bebop, hard bop, post-bop, cool jazz, free jazz, modal jazz, soul jazz, smooth jazz,
        jazz fusion, jazz-funk, jazz rock, Latin jazz, vocal jazz, avant-garde jazz, acid jazz,
        gypsy jazz, West Coast jazz, nu jazz, swing, big band, Dixieland, ragtime, scat singing"""),
    "blues": _listed("""
        blues, Delta blues, Chicago blues, electric blues, country blues, Texas blues, jump blues,
        Piedmont blues, swamp blues, soul blues, British blues, boogie-woogie, jug band, zydeco"""),
    "country": _listed("""
        country, country pop, country rock, outlaw country, alternative country, honky-tonk,
        neotraditional country, bluegrass, Western swing, Nashville sound, Bakersfield sound,
        Americana, hillbilly"""),
    "folk": _listed("""
        folk, folk rock, indie folk, folk pop, folk revival, contemporary folk, psychedelic folk,
        traditional music, Celtic, old-time, protest song, sea shanty, skiffle, neofolk, Cajun"""),
    "reggae": _listed("""
        reggae, roots reggae, dub, dancehall, ska, rocksteady, ragga, lovers rock, two-tone,
        reggae fusion, calypso, soca, mento"""),
    "classical": _listed("""
        classical, contemporary classical, baroque, opera, symphony, concerto, sonata, cantata,
        chamber music, string quartet, choral, oratorio, lieder, early music, sacred music,
        minimalism, serialism, neoclassical, operetta, ballet, conductor"""),
    "latin": _listed("""
        Latin pop, Latin music, Latin rock, salsa, reggaeton, bachata, merengue, cumbia, bolero,
        bossa nova, samba, MPB, tropicalia, tango, mambo, ranchera, mariachi, Tejano, norteño,
        flamenco, Afro-Cuban"""),
    "world": _listed("""
        world music, Afrobeat, Afrobeats, Afropop, highlife, soukous, mbalax, amapiano, raï, fado,
        klezmer, qawwali, bhangra, Hindustani, Carnatic, raga, gamelan, desert blues, rebetiko"""),
    "soundtrack": _listed("""
        film score, video game music, musical theatre, show tune"""),
}
"""Each genre with the styles that speak for it."""

SOUNDS = _listed("""
    acoustic, a cappella, instrumental, orchestral, symphonic, operatic, avant-garde, experimental,
    psychedelic, progressive, gothic, hardcore, indie, underground, lo-fi, minimalist,
    improvisation, virtuoso, singer-songwriter, crooner, ballad, power ballad, anthem, love song,
    concept album, rock opera, spoken word, cabaret, vaudeville, novelty, parody, spiritual, hymn,
    worship, Rastafari, storytelling, poetry, political, satirical, falsetto, baritone, tenor,
    soprano, mezzo-soprano, contralto, vocal harmonies, yodel, growl, screaming, vibrato, freestyle,
    riff, guitar solo, distortion, reverb, feedback, drone, groove, blast beat, polyrhythm,
    syncopation, counterpoint, dissonance, atonal, sampling, scratching, remix, mixtape, DJ,
    field recording, soundscape, sound system, fingerpicking, twang, power trio, supergroup""")

INSTRUMENTS = _listed("""
    acoustic guitar, electric guitar, slide guitar, steel guitar, pedal steel, classical guitar,
    twelve-string, dobro, banjo, mandolin, ukulele, fiddle, violin, viola, cello, double bass, harp,
    sitar, oud, kora, lute, dulcimer, piano, organ, harpsichord, Mellotron, synthesizer, vocoder,
    drum machine, sampler, turntable, theremin, accordion, harmonica, bagpipes, flute, clarinet,
    oboe, saxophone, alto saxophone, tenor saxophone, soprano saxophone, trumpet, cornet, trombone,
    tuba, horn section, vibraphone, marimba, conga, tabla, choir, orchestra""")

MOODS = _listed("""
    aggressive, angry, atmospheric, bluesy, brooding, catchy, cinematic, danceable, dreamy,
    energetic, epic, ethereal, flamboyant, funky, gritty, haunting, humorous, hypnotic, intimate,
    introspective, jazzy, laid-back, lush, melancholic, mellow, melodic, moody, nostalgic, playful,
    poetic, quirky, raspy, rebellious, romantic, sensual, sentimental, soulful, sparse, surreal,
    theatrical, upbeat, uplifting""")

SPELLINGS = {
    "rock and roll": ("rock 'n' roll", "rock & roll"),
    "drum and bass": ("drum & bass", "drum 'n' bass"),
    "progressive rock": ("prog", "prog rock"),
    "R&B": ("rnb", "rhythm and blues"),
    "EDM": ("electronic dance music",),
    "glam metal": ("hair metal",),
    "alternative country": ("alt-country",),
    "psychedelic": ("psychedelia",),
    "film score": ("film music", "film composer"),
    "country": _listed("""
        country singer, country band, country artist, country song, country chart, country radio,
        country and western, country music"""),
    "shoegaze": ("shoegazing",),
    "IDM": ("intelligent dance music",),
    "rap": ("rapper", "rapping"),
    "house": ("house music", "house producer"),
    "drill": ("drill music", "UK drill"),
    "thrash metal": ("thrash",),
    "symphony": ("symphonies",),
    "improvisation": ("improvised", "improvising", "improviser"),
    "melancholic": ("melancholy",),
    "piano": ("pianist",),
    "organ": ("organist",),
    "violin": ("violinist",),
    "fiddle": ("fiddler",),
    "cello": ("cellist",),
    "flute": ("flautist", "flutist"),
    "clarinet": ("clarinetist",),
    "saxophone": ("saxophonist", "sax"),
    "alto saxophone": ("alto saxophonist",),
    "tenor saxophone": ("tenor saxophonist",),
    "trumpet": ("trumpeter",),
    "trombone": ("trombonist",),
    "vibraphone": ("vibraphonist",),
    "synthesizer": ("synthesiser", "synth"),
}
"""Other spellings, besides the plurals and hyphens that every term may have."""

EVERYDAY = ("country", "house", "drill")
"""Terms that seldom mean music when they stand alone."""

AMBIGUOUS = _listed("""
    screaming, growl, feedback, drone, distortion, political, spiritual, worship, poetry, novelty,
    parody, underground, progressive, experimental, instrumental, sampling, scratching, jungle,
    trap, glitch, rave, industrial, trance, grime, footwork, swing, anthem""")
"""Terms that, like the moods, describe music only where the words around them are about music."""

STYLES = tuple(style for styles in GENRES.values() for style in styles)
TERMS = (*STYLES, *SOUNDS, *INSTRUMENTS, *MOODS)


def spellings(term: str) -> list[str]:
    """List the forms that a term takes in prose."""
    forms = (*([] if term in EVERYDAY else [term]), *SPELLINGS.get(term, ()))
    return [*forms, *(f"{form}s" for form in forms if form[-1:].isalpha())]
